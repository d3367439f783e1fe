package io.pgfleet.proxy.client;

import io.pgfleet.catalog.Catalog;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.protocol.ClientSession;
import io.pgfleet.protocol.InternalQuery;
import io.pgfleet.protocol.SessionStateQuery;
import io.pgfleet.proxy.server.ServerCleanup;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.sql.SessionStateKind;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Asks the server what a transaction left behind, before the client hears that it has ended. */
final class SessionStateSync {
  private final ServerConnection server;
  private final ClientConnection connection;
  private final ClientSession session;
  private final ClientUsage usage;
  private final Consumer<SessionStateQuery.Result> done;

  /** If the server is lost, {@code done} is never called. */
  SessionStateSync(
      ServerConnection server,
      ClientConnection connection,
      ClientSession session,
      ClientUsage usage,
      Consumer<SessionStateQuery.Result> done) {
    this.usage = usage;
    this.server = server;
    this.connection = connection;
    this.session = session;
    this.done = done;
  }

  void begin() {
    server.protocol().beginStateQuery();
    if (server.protocol().needsCatalog()) {
      server.catalog.run(true, this::ask);
    } else {
      ask(null);
    }
  }

  private void ask(@Nullable Catalog catalog) {
    SessionStateQuery stateQuery = server.protocol().querySessionState(catalog);
    InternalQuery question = stateQuery.internalQuery();
    if (question == null) {
      conclude(stateQuery);
      return;
    }
    server.internalQueries.run(
        question,
        answered -> {
          warnOfFailure(answered.error());
          conclude(stateQuery);
        });
  }

  private void warnOfFailure(@Nullable ErrorOrNotice error) {
    if (error != null && session.pins().isEmpty()) {
      ConnectionLog.LOG.warn(
          "{} keeps its server connection, since its state cannot be found out: {}",
          connection.label(),
          error.message());
    }
  }

  private void conclude(SessionStateQuery stateQuery) {
    SessionStateQuery.Result result = stateQuery.conclude();
    SessionStateUsage stateUsage = connection.proxy().stateUsage;
    result.used().forEach(kind -> stateUsage.count(stateUsage.key(usage.application(), kind)));
    Runnable finish = () -> realign(() -> tryOut(stateQuery, false, () -> done.accept(result)));
    if (result.refused().isEmpty()) {
      finish.run();
      return;
    }
    if (result.refused().contains(SessionStateKind.SET)
        || result.refused().contains(SessionStateKind.PREPARE)) {
      server.cleanup.require(ServerCleanup.Task.DISCARD_ALL);
    }
    server.internalQueries.run(
        server.protocol().askInTransaction(List.of(SessionStateQuery.CLEANING)),
        cleaned -> {
          if (cleaned.error() != null) {
            server.cleanup.require(ServerCleanup.Task.DISCARD_ALL);
          }
          finish.run();
        });
  }

  /** Gives the client its startup values again after a RESET. */
  private void realign(Runnable next) {
    if (server.has(session.parameters())) {
      next.run();
      return;
    }
    Parameters wanted = session.parameters();
    server.internalQueries.runOrClose(
        server.protocol().align(session, false),
        "cannot restore the startup parameters",
        () -> {
          server.protocol().aligned(session, wanted, null);
          next.run();
        });
  }

  /** Pins the client if no other connection could be given its settings. */
  private void tryOut(SessionStateQuery stateQuery, boolean asRole, Runnable next) {
    if (!stateQuery.needsTrial()) {
      next.run();
      return;
    }
    server.internalQueries.run(
        server.protocol().tryAlignment(session, asRole),
        tried -> {
          if (tried.error() == null) {
            next.run();
          } else if (!asRole && SettingsSql.hasIdentity(session.parameters())) {
            tryOut(stateQuery, true, next);
          } else {
            stateQuery.pinSettings();
            next.run();
          }
        });
  }

  /** Tells the client that its transaction has ended, once the listener has its channels. */
  static void announce(PooledClient client, SessionStateQuery.Result result) {
    BufferedSocket socket = client.connection().socket;
    if (!result.refused().isEmpty()) {
      refusal(result.refused()).write(socket.buffer());
    }
    Runnable ready =
        () -> {
          if (result.owesReady()) {
            Backend.ready(socket.buffer(), Backend.IDLE);
          }
          socket.flush();
        };
    Set<String> channels = result.channels();
    if (channels == null) {
      ready.run();
    } else {
      client.notifications().changed(channels, ready);
    }
  }

  private static ErrorOrNotice refusal(Set<SessionStateKind> kinds) {
    return ErrorOrNotice.error(
            "0A000", "session_state = reject does not allow: " + SessionStateKind.list(kinds))
        .withDetail(
            "The transaction has ended and its other work stands. The state that is named here is gone.");
  }
}
