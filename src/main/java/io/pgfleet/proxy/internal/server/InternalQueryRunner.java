package io.pgfleet.proxy.internal.server;

import static java.util.Objects.requireNonNull;

import io.pgfleet.config.SessionState;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.Slot;
import io.pgfleet.pool.internal.CloseReason;
import io.pgfleet.proxy.internal.ClientLoop;
import io.pgfleet.proxy.internal.ConnectionLog;
import io.pgfleet.session.Errand;
import io.pgfleet.session.Inquest;
import io.pgfleet.wire.Report;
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
    ClientLoop loop = server.loop();
    running =
        new RunningQuery(
            errand,
            then,
            loop.after(
                loop.proxy.config().get(Settings.SERVER_CONNECT_TIMEOUT),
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
            adoptSettings(server.conversation().inquireAfter(query), next, lost);
          }
        });
  }

  /** What it set is the default of every client, and is set again after another's RESET. */
  private void adoptSettings(Inquest inquest, Runnable next, Runnable lost) {
    run(
        requireNonNull(inquest.errand()),
        asked -> {
          if (asked != null && asked.error() == null) {
            inquest.conclude();
          }
          (asked == null ? lost : next).run();
        });
  }
}
