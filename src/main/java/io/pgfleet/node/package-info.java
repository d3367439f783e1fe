/**
 * Deploys the verticles and connects them: start, reload, signals and stop. It runs on the control
 * loop.
 */
@NullMarked
package io.pgfleet.node;

import org.jspecify.annotations.NullMarked;
