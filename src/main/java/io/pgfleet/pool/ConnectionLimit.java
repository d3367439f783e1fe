package io.pgfleet.pool;

import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** The connections of one database or one user, against {@code max_db_connections} or its like. */
final class ConnectionLimit {
  final Set<Scheduler> members = new LinkedHashSet<>();
  int used;

  /** Removes a pool, and returns whether it was the last one under this limit. */
  boolean remove(Scheduler member) {
    members.remove(member);
    return members.isEmpty();
  }

  /**
   * Returns how many more connections the limit allows. With no limit the number is large, but
   * adding to it cannot overflow.
   */
  int room(int most) {
    return most == 0 ? Integer.MAX_VALUE / 2 : Math.min(Integer.MAX_VALUE / 2, most - used);
  }

  /**
   * Makes another pool give up a connection for a pool that has waiting clients, unless one is
   * already closing.
   */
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
