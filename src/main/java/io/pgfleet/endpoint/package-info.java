/**
 * Where servers are: addresses, the DNS cache and health connections. It runs on the control loop.
 */
@NullMarked
package io.pgfleet.endpoint;

import org.jspecify.annotations.NullMarked;
