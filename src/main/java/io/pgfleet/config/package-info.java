/** The settings table, the file readers and the immutable {@code Config}. Any thread may use it. */
@NullMarked
package io.pgfleet.config;

import org.jspecify.annotations.NullMarked;
