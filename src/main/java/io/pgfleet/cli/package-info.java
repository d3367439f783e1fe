/** The command line. It runs on the main thread. */
@NullMarked
package io.pgfleet.cli;

import org.jspecify.annotations.NullMarked;
