package io.pgfleet.node;

import static java.util.Objects.requireNonNull;

import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.console.Host;
import io.pgfleet.console.Parts;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.proxy.client.Headcount;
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

  private final Parts parts;
  private final Ports ports;
  private final SystemdNotifier systemd;
  private final CompletableFuture<Integer> exit;
  private volatile Host.@Nullable Stop stopping;
  private long startedAt;
  private @Nullable Drain drain;
  private boolean leaving;

  Shutdown(Parts parts, Ports ports, SystemdNotifier systemd, CompletableFuture<Integer> exit) {
    this.systemd = systemd;
    this.parts = parts;
    this.ports = ports;
    this.exit = exit;
  }

  Host.@Nullable Stop stopping() {
    return stopping;
  }

  void begin(Host.Stop how) {
    if (stopping == null) {
      startedAt = System.nanoTime();
      parts.control().owner().setPeriodic(POLL_MILLIS, timer -> proceed());
    }
    stopping = how;
    Future<?> portsClosed = ports.closeTcp();
    if (how != Host.Stop.DRAIN) {
      parts.proxy().refuseLogins();
    } else if (drain == null) {
      drain = new Drain(parts, this::clients, portsClosed);
      systemd.draining(parts.proxy().config().get(Settings.DRAIN_TIMEOUT));
    }
    if (how == Host.Stop.WAIT_FOR_SERVERS) {
      pauseAll();
    }
  }

  private void pauseAll() {
    if (!parts.pools().switches().allPaused()) {
      parts.pools().switches().pauseAll(true);
      parts.pools().tick();
    }
  }

  private int clients() {
    Headcount headcount = parts.proxy().headcount();
    return headcount.total() - headcount.ofDatabase(Database.CONSOLE);
  }

  private boolean hasServers() {
    return parts.pools().withStandbys().stream().anyMatch(pool -> !pool.slots().isEmpty());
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
          parts
              .proxy()
              .disconnect(
                  client -> client.state().equals("waiting"), CloseReason.SHUTTING_DOWN.closure());
      if (done) {
        // The process must not end before the loops have told their clients why.
        Future.fromCompletionStage(told, parts.control())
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
      parts
          .fleet()
          .leave()
          .timeout(GOODBYE_MILLIS, TimeUnit.MILLISECONDS)
          .onComplete(left -> exit.complete(0));
    }
  }
}
