package io.pgfleet.proxy.server;

import static java.util.Objects.requireNonNull;

import io.pgfleet.config.SessionState;
import io.pgfleet.config.Settings;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Slot;
import io.pgfleet.protocol.ConnectQuery;
import io.pgfleet.protocol.InternalQuery;
import io.pgfleet.protocol.SessionStateQuery;
import io.pgfleet.wire.ErrorOrNotice;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The queries that a server connection runs for the pooler itself, one at a time. */
public final class InternalQueryRunner {
  /**
   * An internal query that is running, and the callback for its end. The callback gets null if the
   * connection ends first.
   */
  private record RunningQuery(
      InternalQuery internalQuery,
      Consumer<@Nullable InternalQuery> then,
      java.util.concurrent.Future<?> timeout) {}

  private final ServerConnection server;
  private final Slot.OpenRequest request;
  private @Nullable RunningQuery running;
  private boolean pristine = true;

  /** Whether {@code connect_query} leaves more than settings that the node knows. */
  private boolean hasConnectQueryState;

  InternalQueryRunner(ServerConnection server, Slot.OpenRequest order) {
    this.server = server;
    this.request = order;
  }

  /** Whether no client has had the connection since its login or its last cleaning. */
  public boolean isPristine() {
    return pristine;
  }

  public void markUsed() {
    pristine = false;
  }

  public void run(InternalQuery internalQuery, Consumer<@Nullable InternalQuery> then) {
    ServerLoop loop = server.loop();
    running =
        new RunningQuery(
            internalQuery,
            then,
            loop.after(
                loop.context().config().get(Settings.SERVER_CONNECT_TIMEOUT),
                () -> server.close(CloseReason.INTERNAL_QUERY_TIMEOUT.closeCause())));
    server.beginQuery();
  }

  /** Runs an internal query without which the connection is of no use. */
  public void runOrClose(InternalQuery internalQuery, String failure, Runnable next) {
    run(
        internalQuery,
        ended -> {
          ErrorOrNotice error = internalQuery.error();
          if (error != null) {
            server.close(
                CloseReason.INTERNAL_QUERY_FAILED.saying(failure + ": " + error.message()));
          } else if (ended != null) {
            next.run();
          }
        });
  }

  /**
   * Keeps the connection until another connection's query has ended. {@code then} is not called if
   * this one closes.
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
        && !PoolServers.of(server.lane().pool()).scrubsFail(server.loop().nanoTime());
  }

  /** Removes what the last client left, or else closes the connection. */
  public void scrub(Runnable next) {
    markUsed();
    if (!canScrub()) {
      discardAll(next, () -> {});
      return;
    }
    run(
        server.protocol().scrub(),
        internalQuery -> {
          if (internalQuery != null && internalQuery.error() == null) {
            server.protocol().scrubbed();
            next.run();
          } else if (internalQuery != null) {
            PoolServers.of(server.lane().pool()).scrubFailed(server.loop().nanoTime());
            discardAll(next, () -> {});
          }
        });
  }

  void end(boolean finished) {
    RunningQuery ended = running;
    running = null;
    if (ended != null) {
      ended.timeout.cancel(false);
      ended.then.accept(finished ? ended.internalQuery : null);
    }
  }

  /** Makes the connection as it was after its login. */
  public void discardAll(Runnable next, Runnable lost) {
    if (pristine) {
      next.run();
      return;
    }
    run(
        server.protocol().ask("DISCARD ALL"),
        internalQuery -> {
          if (internalQuery == null || internalQuery.error() != null) {
            server.close(CloseReason.INTERNAL_QUERY_FAILED.saying("cleaning failed"));
            lost.run();
          } else {

            pristine = true;
            runConnectQuery(next, lost);
          }
        });
  }

  void runConnectQuery(Runnable next, Runnable lost) {
    String query = request.settings().database().values().get(Settings.CONNECT_QUERY);
    if (query.isEmpty() || request.owner() != null) {
      next.run();
      return;
    }
    run(
        server.protocol().ask(query),
        internalQuery -> {
          ErrorOrNotice error = internalQuery == null ? null : internalQuery.error();
          if (error != null) {
            ConnectionLog.LOG.warn("{} connect_query failed: {}", server.label(), error.message());
          }
          if (internalQuery == null) {
            lost.run();
          } else if (request.settings().sessionState() == SessionState.OFF) {
            next.run();
          } else {
            adoptSettings(ConnectQuery.of(query), next, lost);
          }
        });
  }

  /**
   * Takes the settings that {@code connect_query} made as every client's defaults, which are set
   * again after a RESET.
   */
  private void adoptSettings(ConnectQuery query, Runnable next, Runnable lost) {
    SessionStateQuery stateQuery = server.protocol().querySessionStateAfter(query);
    run(
        requireNonNull(stateQuery.internalQuery()),
        asked -> {
          if (asked != null) {
            hasConnectQueryState = !query.onlySets() || asked.error() != null;
            stateQuery.conclude();
          }
          (asked == null ? lost : next).run();
        });
  }
}
