package io.pgfleet.proxy.client;

import io.pgfleet.catalog.CatalogSql;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Target;
import io.pgfleet.endpoint.Address;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.Lane;
import io.pgfleet.pool.PoolSettings;
import io.pgfleet.pool.Slot;
import io.pgfleet.pool.Waiter;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.proxy.server.ServerHolder;
import io.pgfleet.proxy.server.ServerLoop;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Finds out whether the server of a lost connection has been replaced. If it has not, a statement
 * may have crashed it or an operator may have ended that statement, which must then not run again.
 */
final class LostServerCheck extends Waiter implements ServerHolder {
  enum Fate {
    /** The server answers, and has not been restarted. */
    SAME,
    REPLACED,
    /** No server has answered in time. */
    UNKNOWN
  }

  /**
   * The wait before a check or a retry. A server's backends do not all end at once, and neither
   * must land on one that is about to end.
   */
  static final Duration PAUSE = Duration.ofMillis(100);

  /** A statement that has run for longer may itself be why its connection was lost. */
  static final long BRIEF_NANOS = TimeUnit.MILLISECONDS.toNanos(300);

  /** A server that does not answer for this long counts as gone. */
  static final Duration SILENCE = Duration.ofSeconds(3);

  private final Lane lane;
  private final ServerLoop loop;
  private final Address address;
  private final boolean standby;
  private final @Nullable String serverStart;
  private final long standbyStart;
  private final Consumer<Fate> then;
  private java.util.concurrent.@Nullable Future<?> timer;
  private boolean over;

  private LostServerCheck(ServerConnection lost, Consumer<Fate> then) {
    this.then = then;
    lane = lost.lane();
    loop = lost.loop();
    address = lost.address();
    standby = lane.pool().isOfStandby();
    serverStart = lost.catalog.watch.serverStart;
    standbyStart = lost.standbyIdentity.serverStart();
  }

  /** Starts a check. A timeout of zero means none. */
  static LostServerCheck begin(ServerConnection lost, Duration timeout, Consumer<Fate> then) {
    LostServerCheck check = new LostServerCheck(lost, then);
    check.timer = check.loop.after(PAUSE, () -> check.queue(timeout));
    return check;
  }

  /** The check goes to the head of the queue, since a long wait there would look like silence. */
  private void queue(Duration timeout) {
    timer = timeout.isZero() ? null : loop.after(timeout, () -> finish(Fate.UNKNOWN));
    // The last attempt of a check may end a moment after the check.
    lane.pool().expectRestart(SILENCE.plusSeconds(1));
    lane.acquireFirst(this, loop.nanoTime());
  }

  @Override
  protected void serve(Slot slot, long now) {
    ServerConnection server = (ServerConnection) slot;
    server.heldBy(this);
    server.internalQueries.run(
        server.protocol().askInTransaction(List.of(CatalogSql.SERVER_START)),
        query -> {
          boolean another = isAnother(server, query.value(0));
          server.release();
          finish(another ? Fate.REPLACED : Fate.SAME);
        });
  }

  /**
   * Whether another server has replaced the lost one. Hosts that merely share the load with it do
   * not count.
   */
  private boolean isAnother(ServerConnection server, @Nullable String start) {
    if (standby) {
      return server.standbyIdentity.serverStart() != standbyStart;
    } else if (!server.address().toString().equals(address.toString())) {
      PoolSettings poolSettings = lane.pool().settings();
      List<String> hosts = poolSettings.database().values().get(Settings.HOST);
      return poolSettings.target() != Target.ANY
          || hosts.size() == 1
          || !hosts.contains(address.host());
    }
    return serverStart != null && start != null && !start.equals(serverStart);
  }

  @Override
  public void serverLost(CloseCause why, boolean untouched) {
    if (!over) {
      lane.retry(this);
    }
  }

  @Override
  protected void refuse(CloseCause why) {
    finish(Fate.UNKNOWN);
  }

  private void finish(Fate fate) {
    if (!over) {
      stop();
      then.accept(fate);
    }
  }

  /** The client no longer waits for the answer. */
  void stop() {
    over = true;
    lane.abandon(this);
    if (timer != null) {
      timer.cancel(false);
    }
  }
}
