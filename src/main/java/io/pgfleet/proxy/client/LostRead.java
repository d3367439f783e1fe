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
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Finds out whether the server that lost a long read has been replaced. If it has not, the read may
 * have crashed it or an operator may have ended the read, and so the read must not run again.
 */
final class LostRead extends Waiter implements ServerHolder {
  /** A standby that does not answer for this long has gone, and the primary replaces it. */
  private static final Duration STANDBY_TIMEOUT = Duration.ofSeconds(3);

  private final Lane lane;
  private final ServerLoop loop;
  private final Address address;
  private final boolean standby;
  private final @Nullable String serverStart;
  private final long standbyStart;
  private final Consumer<Boolean> replaced;
  private java.util.concurrent.@Nullable Future<?> timeout;
  private boolean over;

  LostRead(ServerConnection lost, Consumer<Boolean> replaced) {
    this.replaced = replaced;
    lane = lost.lane();
    loop = lost.loop();
    address = lost.address();
    standby = lane.pool().isOfStandby();
    serverStart = lost.catalog.watch.serverStart;
    standbyStart = lost.standbyIdentity.serverStart();
  }

  void begin() {
    timeout =
        loop.after(
            standby ? STANDBY_TIMEOUT : loop.context().config().get(Settings.QUERY_WAIT_TIMEOUT),
            () -> finish(standby));
    lane.acquire(this, loop.nanoTime());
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
          finish(another);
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
    finish(standby);
  }

  private void finish(boolean another) {
    if (!over) {
      stop();
      replaced.accept(another);
    }
  }

  /** The client no longer waits for the answer. */
  void stop() {
    over = true;
    lane.abandon(this);
    if (timeout != null) {
      timeout.cancel(false);
    }
  }
}
