/**
 * The fleet's connection budget. Claims decide what is fair, and PostgreSQL's locks what is
 * allowed. It runs on the control loop, and takes its clock and transports as arguments.
 */
@NullMarked
package io.pgfleet.budget;

import org.jspecify.annotations.NullMarked;
