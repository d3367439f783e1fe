/**
 * PostgreSQL's protocol between a linked client and server: the ledger of replies, prepared
 * statements, plain reads, and the session state that follows a client. It works on buffers, not
 * sockets, and runs on their event loop.
 */
@NullMarked
package io.pgfleet.protocol;

import org.jspecify.annotations.NullMarked;
