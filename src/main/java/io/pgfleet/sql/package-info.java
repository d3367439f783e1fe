/**
 * Reads SQL text: finds session state, writes shapes, and collects names for the catalog. A scanner
 * belongs to one event loop, and its results are immutable.
 */
@NullMarked
package io.pgfleet.sql;

import org.jspecify.annotations.NullMarked;
