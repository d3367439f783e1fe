/**
 * The values of PostgreSQL's run-time parameters, and the SQL that changes them. Values are
 * immutable; a server's own set belongs to its connection's event loop.
 */
@NullMarked
package io.pgfleet.parameters;

import org.jspecify.annotations.NullMarked;
