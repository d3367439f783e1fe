package io.pgfleet.proxy.internal.relay;

import io.pgfleet.session.Hazard;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** The locks and cursors on one server connection whose clients could not be pinned. Any thread. */
public final class UnpinnedState {
  /** Stands for a client that has left. */
  private static final long GONE = 0;

  private final Map<Hazard, Map<String, Long>> owners = new EnumMap<>(Hazard.class);

  /** Takes what the server has of one kind now, and gives the part that is no other client's. */
  synchronized Set<String> claim(long client, Hazard kind, Set<String> present) {
    Map<String, Long> known = owners.computeIfAbsent(kind, absent -> new HashMap<>());
    known
        .entrySet()
        .removeIf(entry -> entry.getValue() == client || !present.contains(entry.getKey()));
    return present.stream().filter(name -> !known.containsKey(name)).collect(Collectors.toSet());
  }

  synchronized void leave(long client, Hazard kind, Set<String> own) {
    own.forEach(name -> owners.computeIfAbsent(kind, absent -> new HashMap<>()).put(name, client));
  }

  synchronized boolean has(long client) {
    return owners.values().stream().anyMatch(known -> known.containsValue(client));
  }

  /** Says whether that client had some, and was the last who had. */
  synchronized boolean abandon(long client) {
    boolean had = has(client);
    owners
        .values()
        .forEach(known -> known.replaceAll((name, owner) -> owner == client ? GONE : owner));
    return had
        && owners.values().stream()
            .flatMap(known -> known.values().stream())
            .allMatch(owner -> owner == GONE);
  }

  public synchronized void clear() {
    owners.clear();
  }
}
