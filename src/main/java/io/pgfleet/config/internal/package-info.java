/** What {@code config} shares with the packages above it, and offers to no other program. */
@NullMarked
package io.pgfleet.config.internal;

import org.jspecify.annotations.NullMarked;
