/** The node's one account of the memory that clients make it hold. Any thread may use it. */
@NullMarked
package io.pgfleet.memory.internal;

import org.jspecify.annotations.NullMarked;
