/**
 * A server connection from its opening to its close, and what its pool knows of the server. It runs
 * on the event loop of the connection's lane.
 */
@NullMarked
package io.pgfleet.proxy.server;

import org.jspecify.annotations.NullMarked;
