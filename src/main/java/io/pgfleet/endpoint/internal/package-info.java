/** The verticles of DNS and health, on the control loop. Not offered to other programs. */
@NullMarked
package io.pgfleet.endpoint.internal;

import org.jspecify.annotations.NullMarked;
