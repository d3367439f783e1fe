/**
 * The protocol between a linked client and server: the ledger of replies, and what a client carries
 * from one server connection to the next. It knows buffers, not sockets, and runs on their loop.
 */
@NullMarked
package io.pgfleet.session;

import org.jspecify.annotations.NullMarked;
