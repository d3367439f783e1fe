/**
 * A client from its first byte to its first ReadyForQuery. It runs on the client's event loop, and
 * gives key derivation to workers.
 */
@NullMarked
package io.pgfleet.proxy.login;

import org.jspecify.annotations.NullMarked;
