/**
 * A client connection: its wait for a server, its link, its plain reads, its notifications and its
 * cancel key. This is the query path, and it stays on the client's event loop.
 */
@NullMarked
package io.pgfleet.proxy.client;

import org.jspecify.annotations.NullMarked;
