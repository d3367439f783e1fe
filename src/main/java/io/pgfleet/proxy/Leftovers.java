package io.pgfleet.proxy;

import io.pgfleet.session.Hazard;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/** The locks and cursors on one server connection whose clients could not be pinned. Any thread. */
final class Leftovers {
  private final Map<Long, Set<Hazard>> byClient = new HashMap<>(0);

  synchronized void add(long client, Set<Hazard> kinds) {
    byClient.computeIfAbsent(client, id -> EnumSet.noneOf(Hazard.class)).addAll(kinds);
  }

  synchronized void withdraw(long client, Set<Hazard> kinds) {
    byClient.computeIfPresent(
        client, (id, left) -> left.removeAll(kinds) && left.isEmpty() ? null : left);
  }

  synchronized boolean has(long client) {
    return byClient.containsKey(client);
  }

  /** Says whether that client had some, and was the last who had. */
  synchronized boolean abandon(long client) {
    return byClient.remove(client) != null && byClient.isEmpty();
  }

  synchronized void clear() {
    byClient.clear();
  }
}
