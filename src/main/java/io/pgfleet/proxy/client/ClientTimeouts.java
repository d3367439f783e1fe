package io.pgfleet.proxy.client;

import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Pool;
import io.pgfleet.wire.ErrorOrNotice;
import org.jspecify.annotations.Nullable;

/**
 * Decides what to do when a pool's client passes a timeout. Each method returns null if no timeout
 * has passed.
 */
final class ClientTimeouts {
  static final ErrorOrNotice QUEUED =
      ErrorOrNotice.of(
          "NOTICE",
          "00000",
          "No server connection available in postgres backend, client being queued");

  private ClientTimeouts() {}

  static @Nullable Runnable awaitingListener(
      PooledClient client, ClientNotifications awaited, Pool pool, Timeouts timeouts, long now) {
    ClientConnection connection = client.connection();
    if (client.link.protocol() != null && awaited.hasWaitedEnough(now)) {
      return () -> connection.attempt(awaited::stopWaiting);
    }
    return awaited.pendingFor(now) > timeouts.waiting()
        ? () -> connection.giveUp(CloseReason.QUERY_WAIT_TIMEOUT, pool)
        : null;
  }

  static @Nullable Runnable inQueue(
      PooledClient client, boolean untold, Pool pool, Timeouts timeouts, long now) {
    long waited = now - client.waitingSince() - client.reads.awayNanos();
    CloseReason timeout = timeouts.inQueue(waited);
    if (timeout != null) {
      return () -> client.connection().giveUp(timeout, pool);
    }
    return untold && waited > timeouts.notice() ? client::notifyQueued : null;
  }

  /**
   * Checks a client whose socket has closed. What looked like a Terminate may have been the middle
   * of a message, whose end will never come.
   */
  static @Nullable Runnable afterSocketClosed(PooledClient client) {
    ClientConnection connection = client.connection();
    boolean working = connection.socket.inbox().isReadable() && client.link.isUnderWay();
    return working ? null : () -> connection.close(CloseReason.CLIENT_EOF.closeCause().silent());
  }
}
