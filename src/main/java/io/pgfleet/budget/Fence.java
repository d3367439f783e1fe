package io.pgfleet.budget;

import io.vertx.core.Future;
import java.util.Map;
import java.util.Set;

/**
 * A node's session for the advisory locks of one server. A failure ends the session, and the server
 * then drops the node's tickets.
 */
interface Fence {
  /**
   * One reading of the server's locks and backends. The locks are read first.
   *
   * @param session the pid of this node's health connection
   * @param tickets the tickets of all nodes, keyed by the pid of the session that holds them
   * @param capacity {@code max_connections}, less PostgreSQL's reserved slots
   */
  record Reading(
      int session,
      Map<Integer, Set<Ticket>> tickets,
      Set<Integer> alive,
      String identity,
      int capacity,
      int maxConnections) {
    Set<Ticket> own() {
      return tickets.getOrDefault(session, Set.of());
    }

    ServerLimits limits() {
      return new ServerLimits(maxConnections, maxConnections - capacity);
    }
  }

  /** Locks {@code take}, then unlocks {@code drop}, and then reads the locks and backends. */
  Future<Reading> exchange(Set<Ticket> take, Set<Ticket> drop);

  /** Terminates backends. */
  Future<?> end(Set<Integer> pids);

  void close();
}
