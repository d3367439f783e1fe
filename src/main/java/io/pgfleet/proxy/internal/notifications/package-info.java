/**
 * A pool's listening connection, which lives on one event loop, and the way from it to clients on
 * all of them.
 */
@NullMarked
package io.pgfleet.proxy.internal.notifications;

import org.jspecify.annotations.NullMarked;
