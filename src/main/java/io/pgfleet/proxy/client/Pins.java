package io.pgfleet.proxy.client;

import io.pgfleet.pool.Pool;
import io.pgfleet.protocol.ClientSession;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Counts one client's reasons to keep its server connection, in its pool and in SHOW HAZARDS. */
final class Pins {
  private final ClientConnection connection;
  private final ClientUsage usage;
  private List<SessionStateUsage.Key> reasons = List.of();

  /** The pool that counts this client as pinned; null while the client is not pinned. */
  private @Nullable Pool pinnedIn;

  Pins(ClientConnection connection, ClientUsage usage) {
    this.usage = usage;
    this.connection = connection;
  }

  /** Brings the counts up to date after the server has said what the client has on it. */
  void update(ClientSession session, Pool pool) {
    if (!session.pins().isEmpty() && pinnedIn == null) {
      pinnedIn = pool;
      pool.pin();
    }
    count(
        session.pins().stream()
            .map(kind -> connection.proxy().stateUsage.key(usage.application(), kind))
            .toList());
  }

  private void count(List<SessionStateUsage.Key> present) {
    connection.proxy().stateUsage.pin(present, 1);
    connection.proxy().stateUsage.pin(reasons, -1);
    reasons = present;
    if (present.isEmpty() && pinnedIn != null) {
      pinnedIn.unpin();
      pinnedIn = null;
    }
  }

  void end() {
    count(List.of());
  }
}
