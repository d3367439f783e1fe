package io.pgfleet.node;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.proxy.Proxy;
import io.vertx.core.Future;
import java.time.Duration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One DRAIN, which sends clients away so that few of them notice. */
final class Drain {
  private static final Logger LOG = LoggerFactory.getLogger(Drain.class);

  /** Clients are chosen for closing over this share of {@code drain_timeout}. */
  private static final double SPREAD = 0.3;

  /** A chosen client may wait this share of the timeout for a quiet moment. */
  private static final double QUIET_WAIT_SHARE = 0.4;

  /** No transaction starts after this share of the timeout, so that the last ones can end. */
  private static final double LAST_CALL = 0.8;

  private static final CloseCause DRAINED = CloseReason.ADMINISTRATOR_COMMAND.closeCause();

  private final ControlLoop control;
  private final Proxy proxy;

  private final long startedAt = System.nanoTime();

  /** The number of clients when {@code drain_timeout} began. */
  private int clientsAtStart;

  private Future<?> pass;
  private boolean arrivals = true;

  /** Clients may be arriving until the ports have closed. */
  Drain(ControlLoop control, Proxy proxy, Future<?> portsClosed) {
    this.control = control;
    this.proxy = proxy;

    clientsAtStart = proxy.clientLimits.pooled();
    pass = portsClosed;
    proxy.refuseNewConnections();
  }

  /** Runs every few dozen milliseconds, and returns whether the last client has gone. */
  boolean proceed() {

    double part = part();
    int left = proxy.clientLimits.pooled();
    clientsAtStart = part < 0 ? left : clientsAtStart;
    if (part < LAST_CALL && (left > 0 || arrivals)) {
      // A patient node only needs to mark each client once, to be closed at its next test.
      if (pass.isComplete() && (part >= 0 || arrivals)) {
        int kept =
            part < 0 ? Integer.MAX_VALUE : (int) (clientsAtStart * Math.max(0, 1 - part / SPREAD));
        Duration patience = Duration.ofNanos((long) (timeoutNanos() * QUIET_WAIT_SHARE));
        pass =
            control
                .when(
                    proxy
                        .hasArrivals()
                        .thenCompose(
                            found ->
                                proxy
                                    .retireAllBut(kept, patience, DRAINED)
                                    .thenApply(done -> found)))
                .onSuccess(found -> arrivals = found);
      }
      return false;
    }
    proxy.refuseLogins();
    if (left > 0 && part >= 1) {
      LOG.warn("drain_timeout has passed, closing {} clients in mid-transaction", left);
      proxy.disconnect(client -> !client.database().equals(Database.CONSOLE), DRAINED);
    } else if (left > 0) {
      proxy.retire(left, DRAINED);
    }
    return left == 0;
  }

  boolean isOverdue() {
    return part() >= 1;
  }

  /**
   * Returns the share of {@code drain_timeout} that has passed, which is negative during the
   * patience.
   */
  private double part() {
    long patience = proxy.config().get(Settings.DRAIN_PATIENCE).toNanos();
    return (double) (System.nanoTime() - startedAt - patience) / timeoutNanos();
  }

  private long timeoutNanos() {
    return Math.max(1, proxy.config().get(Settings.DRAIN_TIMEOUT).toNanos());
  }
}
