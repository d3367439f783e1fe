/**
 * The listener verticles, and the node's connections as the packages above see them. One event loop
 * owns each connection, and a linked client and server are on the same loop.
 */
@NullMarked
package io.pgfleet.proxy;

import org.jspecify.annotations.NullMarked;
