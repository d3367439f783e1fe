package io.pgfleet.proxy;

import io.pgfleet.config.SessionState;
import io.pgfleet.session.Errand;
import io.pgfleet.session.Hazard;
import io.pgfleet.session.Inquest;
import io.pgfleet.session.Parameters;
import io.pgfleet.session.Session;
import io.pgfleet.wire.Report;
import java.util.Set;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** What follows a suspect transaction before its client hears that it has ended. */
final class Aftermath {
  private final Server server;
  private final Guest guest;
  private final Session session;
  private final BiConsumer<Inquest.Verdict, Set<Hazard>> done;
  private Set<Hazard> asked = Set.of();

  /**
   * If the server is lost, or cannot say what it holds, it closes and {@code done} is never called.
   */
  Aftermath(
      Server server, Guest guest, Session session, BiConsumer<Inquest.Verdict, Set<Hazard>> done) {
    this.server = server;
    this.guest = guest;
    this.session = session;
    this.done = done;
  }

  void begin() {
    Inquest inquest = server.talk().inquire();
    asked = inquest.asked();
    step(
        inquest.errand(),
        () -> {
          Inquest.Verdict verdict = inquest.conclude();
          verdict.used().forEach(this::count);
          step(
              verdict.refused().isEmpty() ? null : server.talk().ask(Inquest.CLEANING),
              () -> realign(verdict));
        });
  }

  /** After a RESET the client is owed its startup values. */
  private void realign(Inquest.Verdict verdict) {
    if (server.has(session.parameters())) {
      done.accept(verdict, asked);
      return;
    }
    Parameters wanted = session.parameters();
    step(
        server.talk().align(session),
        () -> {
          server.talk().aligned(session, wanted, null);
          done.accept(verdict, asked);
        });
  }

  private void step(@Nullable Errand errand, Runnable next) {
    if (errand == null) {
      next.run();
    } else {
      server.chores.runOrClose(errand, "cannot find out the session's state", next);
    }
  }

  private void count(Hazard kind) {
    Hazards hazards = guest.proxy().hazards();
    Hazards.Key key = hazards.key(guest, session, kind);
    if (hazards.count(key)
        && kind == Hazard.TEMP_TABLE
        && server.lane().pool().rules().sessionState() == SessionState.TRACK) {
      Journal.LOG.warn(
          "{} application \"{}\" left {} on a shared server; see SHOW HAZARDS and session_state = preserve",
          guest.label(),
          key.application(),
          kind);
    }
  }

  static Report refusal(Set<Hazard> hazards) {
    return Report.error("0A000", "session_state = reject does not allow: " + Hazard.list(hazards))
        .withDetail(
            "The transaction has ended and its other work stands. Its session locks, temporary objects and held cursors are gone.");
  }
}
