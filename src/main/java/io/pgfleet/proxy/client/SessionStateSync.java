package io.pgfleet.proxy.client;

import io.pgfleet.catalog.Catalog;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.protocol.Errand;
import io.pgfleet.protocol.Inquest;
import io.pgfleet.protocol.Session;
import io.pgfleet.proxy.server.ServerCleanup;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.sql.Hazard;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Report;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** What follows a suspect transaction before its client hears that it has ended. */
final class SessionStateSync {
  private final ServerConnection server;
  private final ClientConnection connection;
  private final Session session;
  private final Consumer<Inquest.Verdict> done;

  /** If the server is lost, {@code done} is never called. */
  SessionStateSync(
      ServerConnection server,
      ClientConnection connection,
      Session session,
      Consumer<Inquest.Verdict> done) {
    this.server = server;
    this.connection = connection;
    this.session = session;
    this.done = done;
  }

  void begin() {
    server.conversation().beginInquest();
    if (server.conversation().needsCatalog()) {
      server.catalog.run(true, this::ask);
    } else {
      ask(null);
    }
  }

  private void ask(@Nullable Catalog catalog) {
    Inquest inquest = server.conversation().inquire(catalog);
    Errand question = inquest.errand();
    if (question == null) {
      conclude(inquest);
      return;
    }
    server.queries.run(
        question,
        answered -> {
          if (answered != null) {
            warnOfFailure(answered.error());
            conclude(inquest);
          }
        });
  }

  private void warnOfFailure(@Nullable Report error) {
    if (error != null && session.pins().isEmpty()) {
      ConnectionLog.LOG.warn(
          "{} keeps its server connection, since its state cannot be found out: {}",
          connection.label(),
          error.message());
    }
  }

  private void conclude(Inquest inquest) {
    Inquest.Verdict verdict = inquest.conclude();
    Hazards hazards = connection.proxy().hazards();
    verdict.used().forEach(kind -> hazards.count(hazards.key(connection, session, kind)));
    Runnable finish = () -> realign(() -> tryOut(inquest, false, () -> done.accept(verdict)));
    if (verdict.refused().isEmpty()) {
      finish.run();
      return;
    }
    if (verdict.refused().contains(Hazard.SET) || verdict.refused().contains(Hazard.PREPARE)) {
      server.cleanup.require(ServerCleanup.Step.DISCARD_ALL);
    }
    server.queries.run(
        server.conversation().askInTransaction(Inquest.CLEANING),
        cleaned -> {
          if (cleaned != null) {
            if (cleaned.error() != null) {
              server.cleanup.require(ServerCleanup.Step.DISCARD_ALL);
            }
            finish.run();
          }
        });
  }

  /** After a RESET the client is owed its startup values. */
  private void realign(Runnable next) {
    if (server.has(session.parameters())) {
      next.run();
      return;
    }
    Parameters wanted = session.parameters();
    server.queries.runOrClose(
        server.conversation().align(session, false),
        "cannot restore the startup parameters",
        () -> {
          server.conversation().aligned(session, wanted, null);
          next.run();
        });
  }

  /** Pins the client if no other connection could be given its settings. */
  private void tryOut(Inquest inquest, boolean asRole, Runnable next) {
    if (!inquest.needsTrial()) {
      next.run();
      return;
    }
    server.queries.run(
        server.conversation().tryAlignment(session, asRole),
        tried -> {
          if (tried == null) {
            return;
          } else if (tried.error() == null) {
            next.run();
          } else if (!asRole && SettingsSql.hasIdentity(session.parameters())) {
            tryOut(inquest, true, next);
          } else {
            inquest.pinSettings();
            next.run();
          }
        });
  }

  /** The client hears of its transaction's end once its channels are listened to. */
  static void announce(PooledClient client, Inquest.Verdict verdict) {
    BufferedSocket socket = client.connection().socket;
    if (!verdict.refused().isEmpty()) {
      refusal(verdict.refused()).write(socket.buffer());
    }
    Runnable ready =
        () -> {
          if (verdict.owesReady()) {
            Backend.ready(socket.buffer(), Backend.IDLE);
          }
          socket.flush();
        };
    Set<String> channels = verdict.channels();
    if (channels == null) {
      ready.run();
    } else {
      client.notifications().changed(channels, ready);
    }
  }

  private static Report refusal(Set<Hazard> hazards) {
    return Report.error("0A000", "session_state = reject does not allow: " + Hazard.list(hazards))
        .withDetail(
            "The transaction has ended and its other work stands. The state that is named here is gone.");
  }
}
