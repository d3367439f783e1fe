/** The console's verticle, on the admin loop. Not offered to other programs. */
@NullMarked
package io.pgfleet.console.internal;

import org.jspecify.annotations.NullMarked;
