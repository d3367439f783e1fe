/** The {@code pgbouncer} database: its commands and tables. It runs on the control loop. */
@NullMarked
package io.pgfleet.console;

import org.jspecify.annotations.NullMarked;
