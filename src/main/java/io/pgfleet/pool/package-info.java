/**
 * Who gets a server connection, and when. A lane belongs to one event loop and is on the query
 * path; the schedulers, which open and close connections, have a verticle each on the control loop.
 * Neither knows a socket.
 */
@NullMarked
package io.pgfleet.pool;

import org.jspecify.annotations.NullMarked;
