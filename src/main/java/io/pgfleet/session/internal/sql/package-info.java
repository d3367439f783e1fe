/** The one pass over SQL that looks for session state. A scanner belongs to one event loop. */
@NullMarked
package io.pgfleet.session.internal.sql;

import org.jspecify.annotations.NullMarked;
