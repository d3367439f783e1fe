package io.pgfleet.node;

import static java.util.Objects.requireNonNull;

import io.pgfleet.common.Causes;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Settings;
import io.pgfleet.console.EventLog;
import io.pgfleet.console.Lifecycle;
import io.pgfleet.fleet.Fact;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.vertx.core.Future;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Knows whether the node serves, and stops it at once or when its clients or servers are done. */
final class NodeLifecycle implements Lifecycle {
  private static final Logger LOG = LoggerFactory.getLogger(NodeLifecycle.class);
  private static final long POLL_MILLIS = 50;
  private static final long GOODBYE_MILLIS = 3000;

  /**
   * PgBouncer sends queued clients away at its next sweep, up to a third of a second later, and
   * what drives it counts on the command's answer coming well before that.
   */
  private static final long QUEUE_GRACE_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

  private final ControlLoop control;
  private final Proxy proxy;
  private final Pools pools;
  private final Fleet fleet;
  private final EventLog events;
  private final Ports ports;
  private final SystemdNotifier systemd;
  private final Supplier<Future<Long>> succession;
  private final CompletableFuture<Integer> exit;
  private volatile @Nullable Stop stopping;
  private volatile boolean serving;
  private long startedAt;
  private @Nullable Drain drain;
  private boolean leaving;

  NodeLifecycle(
      ControlLoop control,
      Proxy proxy,
      Pools pools,
      Fleet fleet,
      EventLog events,
      Ports ports,
      SystemdNotifier systemd,
      Supplier<Future<Long>> succession,
      CompletableFuture<Integer> exit) {
    this.succession = succession;
    this.systemd = systemd;
    this.control = control;
    this.proxy = proxy;
    this.pools = pools;
    this.fleet = fleet;
    this.events = events;
    this.ports = ports;
    this.exit = exit;
  }

  /** Records that the ports are open. */
  void started() {
    serving = true;
    systemd.ready();
  }

  @Override
  public boolean isReady() {
    return serving && stopping == null;
  }

  @Override
  public @Nullable Stop stopping() {
    return stopping;
  }

  @Override
  public void stop(Stop how) {
    events.add(EventLog.Kind.STOPPING, how.name());
    fleet.share(Fact.STOPPING, how != Stop.NOW);
    if (stopping == null) {
      startedAt = System.nanoTime();
      control.vertx().setPeriodic(POLL_MILLIS, timer -> proceed());
    }
    stopping = how;
    Future<?> portsClosed = ports.closeTcp();
    if (how != Stop.DRAIN) {
      proxy.refuseLogins();
    } else if (drain == null) {
      drain = new Drain(control, proxy, portsClosed);
      pools.stopKeepingMinimum();
      Config config = proxy.config();
      systemd.draining(
          config.get(Settings.DRAIN_PATIENCE).plus(config.get(Settings.DRAIN_TIMEOUT)));
    }
    if (how == Stop.WAIT_FOR_SERVERS) {
      pauseAll();
    }
  }

  @Override
  public Future<Long> restart() {
    if (stopping != null) {
      return Future.failedFuture(new ConfigException("the node is stopping"));
    }
    return succession
        .get()
        .onFailure(
            failure ->
                LOG.warn(
                    "RESTART has failed, and this node goes on serving: {}", Causes.of(failure)))
        .onSuccess(
            successor -> {
              LOG.info("process {} has taken over the ports; draining", successor);
              systemd.handOverTo(successor);
              stop(stopping == null ? Stop.DRAIN : stopping);
            });
  }

  private void pauseAll() {
    if (!pools.flags().allPaused()) {
      pools.flags().pauseAll(true);
      pools.planAll();
    }
  }

  private boolean hasServers() {
    return pools.withStandbys().stream().anyMatch(pool -> !pool.slots().isEmpty());
  }

  private void proceed() {
    switch (requireNonNull(stopping)) {
      case NOW -> leave("exiting");
      case WAIT_FOR_SERVERS -> waitForServers();
      case WAIT_FOR_CLIENTS -> {
        if (proxy.clientLimits.pooled() == 0) {
          leave("client connections dropped, exiting");
        }
      }
      case DRAIN -> drain(requireNonNull(drain));
    }
  }

  private void waitForServers() {
    boolean done = !hasServers();
    if (done || System.nanoTime() - startedAt > QUEUE_GRACE_NANOS) {
      CompletableFuture<?> told =
          proxy.disconnect(
              client -> client.state().equals("waiting"), CloseReason.SHUTTING_DOWN.closeCause());
      if (done) {
        // The process must not end before the loops have told their clients why.
        control
            .when(told)
            .timeout(GOODBYE_MILLIS, TimeUnit.MILLISECONDS)
            .onComplete(all -> leave("server connections dropped, exiting"));
      }
    }
  }

  private void drain(Drain course) {

    if (course.proceed()) {
      pauseAll();
      if (!hasServers() || course.isOverdue()) {
        leave("drained, exiting");
      }
    }
  }

  private void leave(String why) {
    if (!leaving) {
      systemd.stopping();
      leaving = true;
      LOG.info("{}", why);
      leaveFleet().onComplete(left -> exit.complete(0));
    }
  }

  Future<Void> leaveFleet() {
    return fleet.leave().timeout(GOODBYE_MILLIS, TimeUnit.MILLISECONDS);
  }
}
