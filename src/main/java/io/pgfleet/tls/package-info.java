/** TLS contexts for both sides, built from the settings. They are immutable, for any thread. */
@NullMarked
package io.pgfleet.tls;

import org.jspecify.annotations.NullMarked;
