package io.pgfleet.budget;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;

/**
 * Counts the backends that a node may have opened just before it lost its tickets, as in a kill. No
 * census has seen them, and they look like any other client's. So for a grace period, every unknown
 * backend counts if it began after that node was last seen with no opening ticket.
 */
final class Orphans {
  /** After this long, a killed node's backends have ended and a live node has its tickets back. */
  private static final long GRACE_NANOS = TimeUnit.SECONDS.toNanos(5);

  private record Loss(long at, Set<Integer> earlier) {}

  /** For each session with tickets, the backends that predate any that it may still be opening. */
  private Map<Integer, Set<Integer>> earlier = Map.of();

  private Set<Integer> lastAlive = Set.of();
  private final List<Loss> losses = new ArrayList<>();

  /** Resets after a gap in the readings, such as a pause, since every node has a new session. */
  void forget() {
    earlier = Map.of();
    lastAlive = Set.of();
    losses.clear();
  }

  /** Counts possible orphans; call it for every reading. {@code known} tests the census's pids. */
  int count(Fence.Reading reading, Predicate<Integer> known, long now) {
    if (Collections.disjoint(lastAlive, reading.alive())) {
      // This is the first reading, or the server has restarted.
      forget();
      lastAlive = reading.alive();
    }
    Map<Integer, Set<Integer>> next = new HashMap<>();
    // Backends are read after tickets, so only the previous reading's surely predate the tickets.
    reading
        .tickets()
        .forEach(
            (session, tickets) ->
                next.put(
                    session,
                    Census.numbers(tickets, Ticket.OPENING).isEmpty()
                        ? lastAlive
                        : earlier.getOrDefault(session, lastAlive)));
    earlier.forEach(
        (session, older) -> {
          if (!next.containsKey(session)) {
            losses.add(new Loss(now, older));
          }
        });
    earlier = next;
    lastAlive = reading.alive();
    losses.removeIf(loss -> now - loss.at > GRACE_NANOS);
    return losses.isEmpty()
        ? 0
        : (int)
            reading.alive().stream()
                .filter(pid -> !known.test(pid) && !next.containsKey(pid))
                .filter(pid -> losses.stream().anyMatch(loss -> !loss.earlier.contains(pid)))
                .count();
  }
}
