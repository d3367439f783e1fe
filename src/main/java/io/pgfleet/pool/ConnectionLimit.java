package io.pgfleet.pool;

import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** The connections of one database or one user, against {@code max_db_connections} or its like. */
final class ConnectionLimit {
  final Set<Scheduler> members = new LinkedHashSet<>();
  int used;

  /** Says whether it was the last member. */
  boolean remove(Scheduler member) {
    members.remove(member);
    return members.isEmpty();
  }

  /** Without a limit the room is large, and still safe to add to. */
  int room(int most) {
    return most == 0 ? Integer.MAX_VALUE / 2 : Math.min(Integer.MAX_VALUE / 2, most - used);
  }

  /** Has a member give up a connection for one that has clients waiting, unless one is going. */
  void evictFor(Scheduler needy, long now) {
    if (members.stream().anyMatch(Scheduler::isShrinking)) {
      return;
    }
    List<Scheduler> others =
        members.stream().filter(other -> !other.equals(needy) && other.yieldable() > 0).toList();
    others.stream()
        .filter(other -> other.idle() > 0)
        .max(Comparator.comparingInt(Scheduler::idle))
        // With none idle, a busy pool yields at its next release, so that no pool starves.
        .or(
            () ->
                others.stream()
                    .filter(other -> needy.deservesOneOf(other, now))
                    .max(Comparator.comparingInt(Scheduler::yieldable)))
        .ifPresent(victim -> victim.evictOne(now));
  }
}
