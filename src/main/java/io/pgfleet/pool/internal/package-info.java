/** Types that {@code pool} shares with the packages above it, and offers to no other program. */
@NullMarked
package io.pgfleet.pool.internal;

import org.jspecify.annotations.NullMarked;
