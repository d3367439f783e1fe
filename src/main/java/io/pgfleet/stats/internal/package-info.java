/** What the packages above share to report meters. Any thread may use it. */
@NullMarked
package io.pgfleet.stats.internal;

import org.jspecify.annotations.NullMarked;
