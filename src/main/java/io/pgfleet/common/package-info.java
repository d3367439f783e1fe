/** Small types that packages at every level use. Any thread may use them. */
@NullMarked
package io.pgfleet.common;

import org.jspecify.annotations.NullMarked;
