/**
 * Counters that one event loop writes, and snapshots of them that any thread can take and merge.
 */
@NullMarked
package io.pgfleet.stats;

import org.jspecify.annotations.NullMarked;
