package io.pgfleet.proxy.internal.relay;

import io.pgfleet.config.SessionState;
import io.pgfleet.proxy.Hazards;
import io.pgfleet.proxy.internal.ConnectionLog;
import io.pgfleet.proxy.internal.client.ClientConnection;
import io.pgfleet.proxy.internal.server.ServerConnection;
import io.pgfleet.proxy.internal.socket.BufferedSocket;
import io.pgfleet.session.Errand;
import io.pgfleet.session.Hazard;
import io.pgfleet.session.Inquest;
import io.pgfleet.session.Parameters;
import io.pgfleet.session.Session;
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

  /**
   * If the server is lost, or cannot say what it holds, it closes and {@code done} is never called.
   */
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
    Inquest inquest = server.conversation().inquire();

    step(
        inquest.errand(),
        () -> {
          Inquest.Verdict verdict = inquest.conclude();
          verdict.used().forEach(this::count);
          step(
              verdict.refused().isEmpty() ? null : server.conversation().ask(Inquest.CLEANING),
              () -> realign(() -> done.accept(verdict)));
        });
  }

  /** After a RESET the client is owed its startup values. */
  private void realign(Runnable next) {
    if (server.has(session.parameters())) {
      next.run();
      return;
    }
    Parameters wanted = session.parameters();
    step(
        server.conversation().align(session),
        () -> {
          server.conversation().aligned(session, wanted, null);
          next.run();
        });
  }

  private void step(@Nullable Errand errand, Runnable next) {
    if (errand == null) {
      next.run();
    } else {
      server.queries.runOrClose(errand, "cannot find out the session's state", next);
    }
  }

  private void count(Hazard kind) {
    Hazards hazards = connection.proxy().hazards();
    Hazards.Key key = hazards.key(connection, session, kind);
    if (hazards.count(key)
        && kind == Hazard.TEMP_TABLE
        && server.lane().pool().rules().sessionState() == SessionState.TRACK) {
      ConnectionLog.LOG.warn(
          "{} application \"{}\" left {} on a shared server; see SHOW HAZARDS and session_state = preserve",
          connection.label(),
          key.application(),
          kind);
    }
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
            "The transaction has ended and its other work stands. Its session locks, temporary objects and held cursors are gone.");
  }
}
