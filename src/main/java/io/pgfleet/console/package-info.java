/**
 * The {@code pgbouncer} database: its commands and tables. It runs on the admin loop, and sends
 * commands and requests for snapshots to the control loop.
 */
@NullMarked
package io.pgfleet.console;

import org.jspecify.annotations.NullMarked;
