package io.pgfleet.proxy;

import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Closes a server connection by having the server close it. Its backend has ended only then, and
 * until then the slot is not free.
 */
final class Parting {
  private static final Duration IDLE_LIMIT = Duration.ofSeconds(5);
  private static final Duration CANCEL_LIMIT = Duration.ofSeconds(60);

  private Parting() {}

  static void idle(Duplex duplex, Listener listener, boolean canTell) {
    terminate(duplex, canTell);
    duplex.endOutput();
    force(duplex, listener, IDLE_LIMIT);
  }

  /**
   * For a server that may be running a query.
   *
   * @param cancel sends a cancel request; null lets the query finish, as it would after a Terminate
   */
  static void working(
      Duplex duplex, Listener listener, boolean canTell, @Nullable Runnable cancel) {
    terminate(duplex, canTell);
    if (cancel == null || !duplex.channel.isActive()) {
      return;
    }
    duplex.endOutput();
    // Again and again, since one that comes between two queries of a pipeline is lost.
    java.util.concurrent.Future<?> repeat =
        listener.loop().scheduleWithFixedDelay(cancel, 0, 1, TimeUnit.SECONDS);
    duplex.channel.closeFuture().addListener(closed -> repeat.cancel(false));
    force(duplex, listener, CANCEL_LIMIT);
  }

  private static void terminate(Duplex duplex, boolean canTell) {
    duplex.read(true);
    if (canTell) {
      Frames.empty(duplex.buffer(), Frontend.TERMINATE);
    }
    duplex.flush();
  }

  private static void force(Duplex duplex, Listener listener, Duration limit) {
    java.util.concurrent.Future<?> timeout = listener.after(limit, () -> duplex.channel.close());
    duplex.channel.closeFuture().addListener(closed -> timeout.cancel(false));
  }
}
