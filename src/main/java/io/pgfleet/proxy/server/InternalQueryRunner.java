package io.pgfleet.proxy.server;

import static java.util.Objects.requireNonNull;

import io.pgfleet.config.SessionState;
import io.pgfleet.config.Settings;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Slot;
import io.pgfleet.protocol.ConnectQuery;
import io.pgfleet.protocol.Errand;
import io.pgfleet.protocol.Inquest;
import io.pgfleet.wire.Report;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The queries that a server connection runs for the pooler itself, one at a time. */
public final class InternalQueryRunner {
  /** An errand under way, and who takes it when it has ended; null if the connection ends first. */
  private record RunningQuery(
      Errand errand, Consumer<@Nullable Errand> then, java.util.concurrent.Future<?> timeout) {}

  private final ServerConnection server;
  private final Slot.Order order;
  private @Nullable RunningQuery running;
  private boolean pristine = true;

  /** Whether {@code connect_query} leaves more than settings that the node knows. */
  private boolean hasConnectQueryState;

  InternalQueryRunner(ServerConnection server, Slot.Order order) {
    this.server = server;
    this.order = order;
  }

  /** Whether no client has had the connection since its login or its last cleaning. */
  public boolean isPristine() {
    return pristine;
  }

  public void markUsed() {
    pristine = false;
  }

  public void run(Errand errand, Consumer<@Nullable Errand> then) {
    ServerLoop loop = server.loop();
    running =
        new RunningQuery(
            errand,
            then,
            loop.after(
                loop.context().config().get(Settings.SERVER_CONNECT_TIMEOUT),
                () -> server.close(CloseReason.INTERNAL_QUERY_TIMEOUT.closure())));
    server.beginQuery();
  }

  /** Runs an errand without which the connection is of no use. */
  public void runOrClose(Errand errand, String failure, Runnable next) {
    run(
        errand,
        ended -> {
          Report error = errand.error();
          if (error != null) {
            server.close(
                CloseReason.INTERNAL_QUERY_FAILED.saying(failure + ": " + error.message()));
          } else if (ended != null) {
            next.run();
          }
        });
  }

  /**
   * Keeps the connection until another's query has ended; {@code then} is not called if it closes.
   */
  <T extends @Nullable Object> void await(CompletableFuture<T> other, Consumer<T> then) {
    server.beginQuery();
    other.thenAcceptAsync(
        result -> {
          if (!server.isClosing()) {
            then.accept(result);
          }
        },
        server.loop());
  }

  /** Whether a scrub would keep, or give again, all that {@code connect_query} does. */
  boolean canScrub() {
    return !hasConnectQueryState
        && !ServerFactory.of(server.lane().pool()).scrubsFail(System.nanoTime());
  }

  /** Removes what the last client left, or else closes the connection. */
  public void scrub(Runnable next) {
    markUsed();
    if (!canScrub()) {
      discardAll(next, () -> {});
      return;
    }
    run(
        server.conversation().scrub(),
        errand -> {
          if (errand != null && errand.error() == null) {
            server.conversation().scrubbed();
            next.run();
          } else if (errand != null) {
            ServerFactory.of(server.lane().pool()).scrubFailed(System.nanoTime());
            discardAll(next, () -> {});
          }
        });
  }

  void end(boolean finished) {
    RunningQuery ended = running;
    running = null;
    if (ended != null) {
      ended.timeout.cancel(false);
      ended.then.accept(finished ? ended.errand : null);
    }
  }

  /** Makes the connection as it was after its login. */
  public void discardAll(Runnable next, Runnable lost) {
    if (pristine) {
      next.run();
      return;
    }
    run(
        server.conversation().ask("DISCARD ALL"),
        errand -> {
          if (errand == null || errand.error() != null) {
            server.close(CloseReason.INTERNAL_QUERY_FAILED.saying("cleaning failed"));
            lost.run();
          } else {

            pristine = true;
            runConnectQuery(next, lost);
          }
        });
  }

  void runConnectQuery(Runnable next, Runnable lost) {
    String query = order.rules().database().values().get(Settings.CONNECT_QUERY);
    if (query.isEmpty() || order.owner() != null) {
      next.run();
      return;
    }
    run(
        server.conversation().ask(query),
        errand -> {
          Report error = errand == null ? null : errand.error();
          if (error != null) {
            ConnectionLog.LOG.warn("{} connect_query failed: {}", server.label(), error.message());
          }
          if (errand == null) {
            lost.run();
          } else if (order.rules().sessionState() == SessionState.OFF) {
            next.run();
          } else {
            adoptSettings(ConnectQuery.of(query), next, lost);
          }
        });
  }

  /** What it set is the default of every client, and is set again after another's RESET. */
  private void adoptSettings(ConnectQuery query, Runnable next, Runnable lost) {
    Inquest inquest = server.conversation().inquireAfter(query);
    run(
        requireNonNull(inquest.errand()),
        asked -> {
          if (asked != null) {
            hasConnectQueryState = !query.onlySets() || asked.error() != null;
            inquest.conclude();
          }
          (asked == null ? lost : next).run();
        });
  }
}
