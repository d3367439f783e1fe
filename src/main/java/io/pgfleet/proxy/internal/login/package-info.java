/**
 * From a client's first byte to its first ReadyForQuery, on its event loop. Key derivation goes to
 * workers.
 */
@NullMarked
package io.pgfleet.proxy.internal.login;

import org.jspecify.annotations.NullMarked;
