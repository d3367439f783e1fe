/** A server connection from its opening to its close, on its lane's event loop. */
@NullMarked
package io.pgfleet.proxy.internal.server;

import org.jspecify.annotations.NullMarked;
