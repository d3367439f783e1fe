/** The budget's verticle, on the control loop. Not offered to other programs. */
@NullMarked
package io.pgfleet.budget.internal;

import org.jspecify.annotations.NullMarked;
