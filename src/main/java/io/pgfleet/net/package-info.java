/**
 * A socket taken over from Vert.x, with its buffers, and the log lines about connections. Only a
 * socket's own event loop uses it.
 */
@NullMarked
package io.pgfleet.net;

import org.jspecify.annotations.NullMarked;
