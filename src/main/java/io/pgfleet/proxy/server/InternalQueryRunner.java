package io.pgfleet.proxy.server;

import static java.util.Objects.requireNonNull;

import io.pgfleet.config.SessionState;
import io.pgfleet.config.Settings;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.protocol.ConnectQuery;
import io.pgfleet.protocol.InternalQuery;
import io.pgfleet.protocol.SessionStateQuery;
import io.pgfleet.wire.ErrorOrNotice;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The queries that a server connection runs for the pooler itself, one at a time. */
public final class InternalQueryRunner {
  private record RunningQuery(
      InternalQuery query,
      Consumer<InternalQuery> then,
      Runnable lost,
      java.util.concurrent.Future<?> timeout) {}

  private final ServerConnection server;

  private @Nullable RunningQuery running;
  private boolean pristine = true;

  /** Whether {@code connect_query} leaves more than settings that the node knows. */
  private boolean hasConnectQueryState;

  InternalQueryRunner(ServerConnection server) {
    this.server = server;
  }

  /** Whether no client has had the connection since its login or its last cleaning. */
  public boolean isPristine() {
    return pristine;
  }

  public void markUsed() {
    pristine = false;
  }

  /** Waits for a query that has been sent. The callback does not run if the server is lost. */
  public void run(InternalQuery query, Consumer<InternalQuery> then) {
    run(query, then, () -> {});
  }

  public void run(InternalQuery query, Consumer<InternalQuery> then, Runnable lost) {
    ServerLoop loop = server.loop();
    running =
        new RunningQuery(
            query,
            then,
            lost,
            loop.after(
                loop.context().config().get(Settings.SERVER_CONNECT_TIMEOUT),
                () -> server.close(CloseReason.INTERNAL_QUERY_TIMEOUT.closeCause())));
    server.beginQuery();
  }

  /** Runs an internal query without which the connection is of no use. */
  public void runOrClose(InternalQuery query, String failure, Runnable next) {
    run(
        query,
        ended -> {
          ErrorOrNotice error = ended.error();
          if (error == null) {
            next.run();
          } else {
            server.close(
                CloseReason.INTERNAL_QUERY_FAILED.saying(failure + ": " + error.message()));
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
        query -> {
          if (query.error() == null) {
            server.protocol().scrubbed();
            next.run();
          } else {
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
      if (finished) {
        ended.then.accept(ended.query);
      } else {
        ended.lost.run();
      }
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
        query -> {
          if (query.error() != null) {
            server.close(CloseReason.INTERNAL_QUERY_FAILED.saying("cleaning failed"));
            lost.run();
          } else {

            pristine = true;
            runConnectQuery(next, lost);
          }
        },
        lost);
  }

  void runConnectQuery(Runnable next, Runnable lost) {
    String sql = server.openRequest.settings().database().values().get(Settings.CONNECT_QUERY);
    if (sql.isEmpty() || server.openRequest.owner() != null) {
      next.run();
      return;
    }
    run(
        server.protocol().ask(sql),
        query -> {
          ErrorOrNotice error = query.error();
          if (error != null) {
            ConnectionLog.LOG.warn("{} connect_query failed: {}", server.label(), error.message());
          }
          if (server.openRequest.settings().sessionState() == SessionState.OFF) {
            next.run();
          } else {
            adoptSettings(ConnectQuery.of(sql), next, lost);
          }
        },
        lost);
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
          hasConnectQueryState = !query.onlySets() || asked.error() != null;
          stateQuery.conclude();
          next.run();
        },
        lost);
  }
}
