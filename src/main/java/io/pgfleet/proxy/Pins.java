package io.pgfleet.proxy;

import io.pgfleet.config.SessionState;
import io.pgfleet.pool.Pool;
import io.pgfleet.session.Hazard;
import io.pgfleet.session.Session;
import io.pgfleet.wire.Report;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One client's reasons to keep its server, and what it has had to leave on servers instead. */
final class Pins {
  private final Guest guest;
  private List<Hazards.Key> reasons = List.of();

  /** The pool in whose count it is. */
  private @Nullable Pool pinnedIn;

  private Set<Server> leftOn = Set.of();

  Pins(Guest guest) {
    this.guest = guest;
  }

  /**
   * After an inquest into these kinds of state. Under {@code track} the pool may refuse the pin.
   */
  void update(Session session, Server server, Set<Hazard> asked) {
    Pool pool = server.lane().pool();
    server.leftovers.withdraw(guest.id, asked);
    if (!session.pins().isEmpty() && pinnedIn == null) {
      if (pool.pin(pool.rules().sessionState() == SessionState.TRACK)) {
        pinnedIn = pool;
      } else {
        leave(session, server);
      }
    }
    count(
        session.pins().stream()
            .map(kind -> guest.proxy().hazards().key(guest, session, kind))
            .toList());
  }

  private void leave(Session session, Server server) {
    String kinds = Hazard.list(session.pins());
    Report.of(
            "WARNING",
            "01000",
            "the pooler cannot keep this client on its server connection, which has its "
                + kinds
                + ": more than half of the pool would be pinned")
        .withDetail(
            "Other clients can get that connection, and with it the lock or the cursor. Enlarge the pool, or set session_state = preserve.")
        .write(guest.duplex.buffer());
    if (leftOn.isEmpty()) {
      Journal.LOG.warn(
          "{} application \"{}\" left {} on a shared server, since more than half of the pool would be pinned; see SHOW HAZARDS",
          guest.label(),
          SocketView.application(session.parameters()),
          kinds);
    }
    server.leftovers.add(guest.id, session.pins());
    leftOn =
        Stream.concat(
                leftOn.stream().filter(other -> other.leftovers.has(guest.id)), Stream.of(server))
            .collect(Collectors.toSet());
    session.unpin();
  }

  private void count(List<Hazards.Key> present) {
    guest.proxy().hazards().pin(present, 1);
    guest.proxy().hazards().pin(reasons, -1);
    reasons = present;
    if (present.isEmpty() && pinnedIn != null) {
      pinnedIn.unpin();
      pinnedIn = null;
    }
  }

  /** A lock must not outlive its client, as it would not directly. */
  void end() {
    count(List.of());
    for (Server server : leftOn) {
      if (server.leftovers.abandon(guest.id)) {
        server.closeAtRelease("a client that has left had a session lock or a held cursor on it");
      }
    }
  }
}
