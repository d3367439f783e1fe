/** PostgreSQL's message format. It keeps no state, so any thread may use it. */
@NullMarked
package io.pgfleet.wire;

import org.jspecify.annotations.NullMarked;
