/**
 * The other nodes: membership, the map of announcements, requests over the event bus, rollouts and
 * {@code state_dir}. It runs on the control loop, but for what blocks; Hazelcast and a second
 * Vert.x have threads of their own.
 */
@NullMarked
package io.pgfleet.fleet;

import org.jspecify.annotations.NullMarked;
