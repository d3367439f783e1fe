/** A socket taken over from Vert.x, with its buffers. Only its own event loop uses it. */
@NullMarked
package io.pgfleet.proxy.internal.socket;

import org.jspecify.annotations.NullMarked;
