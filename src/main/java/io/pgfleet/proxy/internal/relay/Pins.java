package io.pgfleet.proxy.internal.relay;

import io.pgfleet.config.SessionState;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.internal.CloseReason;
import io.pgfleet.proxy.Hazards;
import io.pgfleet.proxy.internal.ConnectionLog;
import io.pgfleet.proxy.internal.SocketViews;
import io.pgfleet.proxy.internal.client.ClientConnection;
import io.pgfleet.proxy.internal.server.ServerConnection;
import io.pgfleet.session.Hazard;
import io.pgfleet.session.Inquest;
import io.pgfleet.session.Session;
import io.pgfleet.wire.Report;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One client's reasons to keep its server, and what it has had to leave on servers instead. */
final class Pins {
  private final ClientConnection connection;
  private List<Hazards.Key> reasons = List.of();

  /** The pool in whose count it is. */
  private @Nullable Pool pinnedIn;

  private Set<ServerConnection> leftOn = Set.of();

  Pins(ClientConnection connection) {
    this.connection = connection;
  }

  /** After an inquest. Under {@code track} the pool may refuse the pin. */
  void update(Session session, ServerConnection server, Inquest inquest) {
    Pool pool = server.lane().pool();
    Map<Hazard, Set<String>> own = new EnumMap<>(Hazard.class);
    Set<Hazard> onlyOthers = EnumSet.noneOf(Hazard.class);
    for (Hazard kind : List.of(Hazard.ADVISORY_LOCK, Hazard.HELD_CURSOR)) {
      if (inquest.asked().contains(kind)) {
        Set<String> names = server.unpinned.claim(connection.id, kind, inquest.found(kind));
        own.put(kind, names);
        if (names.isEmpty() && session.pins().contains(kind)) {
          onlyOthers.add(kind);
        }
      }
    }
    session.unpin(onlyOthers);
    if (onlyOthers.contains(Hazard.ADVISORY_LOCK)) {
      warn(
          "this server connection has the advisory_lock of a client that could not be pinned, so winning that lock here means nothing");
    }
    if (!session.pins().isEmpty() && pinnedIn == null) {
      if (pool.pin(pool.rules().sessionState() == SessionState.TRACK)) {
        pinnedIn = pool;
      } else {
        own.forEach((kind, names) -> server.unpinned.leave(connection.id, kind, names));
        leave(session, server);
      }
    }
    count(
        session.pins().stream()
            .map(kind -> connection.proxy().hazards().key(connection, session, kind))
            .toList());
  }

  private void leave(Session session, ServerConnection server) {
    String kinds = Hazard.list(session.pins());
    warn(
        "the pooler cannot keep this client on its server connection, which has its "
            + kinds
            + ": more than half of the pool would be pinned");
    if (leftOn.isEmpty()) {
      ConnectionLog.LOG.warn(
          "{} application \"{}\" left {} on a shared server, since more than half of the pool would be pinned; see SHOW HAZARDS",
          connection.label(),
          SocketViews.application(session.parameters()),
          kinds);
    }

    leftOn =
        Stream.concat(
                leftOn.stream().filter(other -> other.unpinned.has(connection.id)),
                Stream.of(server))
            .collect(Collectors.toSet());
    session.unpin(session.pins());
  }

  private void warn(String message) {
    Report.of("WARNING", "01000", message)
        .withDetail(
            "Other clients can get that connection, and with it the lock or the cursor. Enlarge the pool, or set session_state = preserve.")
        .write(connection.socket.buffer());
  }

  private void count(List<Hazards.Key> present) {
    connection.proxy().hazards().pin(present, 1);
    connection.proxy().hazards().pin(reasons, -1);
    reasons = present;
    if (present.isEmpty() && pinnedIn != null) {
      pinnedIn.unpin();
      pinnedIn = null;
    }
  }

  /** A lock must not outlive its client, as it would not directly. */
  void end() {
    count(List.of());
    for (ServerConnection server : leftOn) {
      if (server.unpinned.abandon(connection.id)) {
        server.closeAtRelease(
            CloseReason.UNCLEAN.saying(
                "a client that has left had a session lock or a held cursor on it"));
      }
    }
  }
}
