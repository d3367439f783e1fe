/** TLS contexts for clients and servers, built from the settings. Any thread may use them. */
@NullMarked
package io.pgfleet.tls;

import org.jspecify.annotations.NullMarked;
