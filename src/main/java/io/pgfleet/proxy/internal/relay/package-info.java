/**
 * A client of a pool, and its link to a server. This is the query path, and stays on one event
 * loop.
 */
@NullMarked
package io.pgfleet.proxy.internal.relay;

import org.jspecify.annotations.NullMarked;
