/**
 * The other nodes: membership, the map of notices, and requests over the event bus. Its public
 * classes run on the control loop; Hazelcast and a second Vert.x have threads of their own.
 */
@NullMarked
package io.pgfleet.fleet;

import org.jspecify.annotations.NullMarked;
