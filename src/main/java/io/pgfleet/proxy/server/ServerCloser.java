package io.pgfleet.proxy.server;

import io.pgfleet.net.BufferedSocket;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Closes a server connection by having the server close it. Its backend has ended only then, and
 * until then the slot is not free.
 */
final class ServerCloser {
  private static final Duration IDLE_LIMIT = Duration.ofSeconds(5);
  private static final Duration CANCEL_LIMIT = Duration.ofSeconds(60);

  private ServerCloser() {}

  static void idle(BufferedSocket socket, ServerLoop loop, boolean canTell) {
    terminate(socket, canTell);
    socket.endOutput();
    force(socket, loop, IDLE_LIMIT);
  }

  /**
   * For a server that may be running a query.
   *
   * @param cancel sends a cancel request; null lets the query finish, as it would after a Terminate
   */
  static void working(
      BufferedSocket socket, ServerLoop loop, boolean canTell, @Nullable Runnable cancel) {
    terminate(socket, canTell);
    if (cancel == null || !socket.channel.isActive()) {
      return;
    }
    socket.endOutput();
    // Again and again, since one that comes between two queries of a pipeline is lost.
    java.util.concurrent.Future<?> repeat =
        loop.eventLoop().scheduleWithFixedDelay(cancel, 0, 1, TimeUnit.SECONDS);
    socket.channel.closeFuture().addListener(closed -> repeat.cancel(false));
    force(socket, loop, CANCEL_LIMIT);
  }

  private static void terminate(BufferedSocket socket, boolean canTell) {
    socket.setReading(true);
    if (canTell) {
      Frames.empty(socket.buffer(), Frontend.TERMINATE);
    }
    socket.flush();
  }

  private static void force(BufferedSocket socket, ServerLoop loop, Duration limit) {
    java.util.concurrent.Future<?> timeout = loop.after(limit, () -> socket.channel.close());
    socket.channel.closeFuture().addListener(closed -> timeout.cancel(false));
  }
}
