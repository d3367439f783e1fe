package io.pgfleet.node;

import static java.util.Objects.requireNonNull;

import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.console.NodeComponents;
import io.pgfleet.console.NodeControl;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.proxy.client.ClientLimits;
import io.vertx.core.Future;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Stops the node, at once or when its clients or servers are done. */
final class Shutdown {
  private static final Logger LOG = LoggerFactory.getLogger(Shutdown.class);
  private static final long POLL_MILLIS = 50;
  private static final long GOODBYE_MILLIS = 3000;

  /**
   * PgBouncer sends queued clients away at its next sweep, up to a third of a second later, and
   * what drives it counts on the command's answer coming well before that.
   */
  private static final long QUEUE_GRACE_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

  private final NodeComponents components;
  private final Ports ports;
  private final SystemdNotifier systemd;
  private final CompletableFuture<Integer> exit;
  private volatile NodeControl.@Nullable Stop stopping;
  private long startedAt;
  private @Nullable Drain drain;
  private boolean leaving;

  Shutdown(
      NodeComponents components,
      Ports ports,
      SystemdNotifier systemd,
      CompletableFuture<Integer> exit) {
    this.systemd = systemd;
    this.components = components;
    this.ports = ports;
    this.exit = exit;
  }

  NodeControl.@Nullable Stop stopping() {
    return stopping;
  }

  void begin(NodeControl.Stop how) {
    if (stopping == null) {
      startedAt = System.nanoTime();
      components.control().owner().setPeriodic(POLL_MILLIS, timer -> proceed());
    }
    stopping = how;
    Future<?> portsClosed = ports.closeTcp();
    if (how != NodeControl.Stop.DRAIN) {
      components.proxy().refuseLogins();
    } else if (drain == null) {
      drain = new Drain(components, this::clients, portsClosed);
      systemd.draining(components.proxy().config().get(Settings.DRAIN_TIMEOUT));
    }
    if (how == NodeControl.Stop.WAIT_FOR_SERVERS) {
      pauseAll();
    }
  }

  private void pauseAll() {
    if (!components.pools().flags().allPaused()) {
      components.pools().flags().pauseAll(true);
      components.pools().tick();
    }
  }

  private int clients() {
    ClientLimits clientLimits = components.proxy().clientLimits();
    return clientLimits.total() - clientLimits.ofDatabase(Database.CONSOLE);
  }

  private boolean hasServers() {
    return components.pools().withStandbys().stream().anyMatch(pool -> !pool.slots().isEmpty());
  }

  private void proceed() {
    switch (requireNonNull(stopping)) {
      case NOW -> leave("exiting");
      case WAIT_FOR_SERVERS -> waitForServers();
      case WAIT_FOR_CLIENTS -> {
        if (clients() == 0) {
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
          components
              .proxy()
              .disconnect(
                  client -> client.state().equals("waiting"),
                  CloseReason.SHUTTING_DOWN.closeCause());
      if (done) {
        // The process must not end before the loops have told their clients why.
        Future.fromCompletionStage(told, components.control())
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
      components
          .fleet()
          .leave()
          .timeout(GOODBYE_MILLIS, TimeUnit.MILLISECONDS)
          .onComplete(left -> exit.complete(0));
    }
  }
}
