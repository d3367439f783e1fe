/** The fleet's verticle, on the control loop. Not offered to other programs. */
@NullMarked
package io.pgfleet.fleet.internal;

import org.jspecify.annotations.NullMarked;
