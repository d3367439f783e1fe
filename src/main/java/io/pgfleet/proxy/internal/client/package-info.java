/** A client connection through its phases, on its event loop. */
@NullMarked
package io.pgfleet.proxy.internal.client;

import org.jspecify.annotations.NullMarked;
