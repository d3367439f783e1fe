package io.pgfleet.budget;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * Counts the fleet's backends on one server. A pid that was once seen on a ticket or in a claim
 * counts for as long as it lives, even when its node or its ticket is gone.
 */
class Census {
  /** A node that holds tickets on the server, but has no known claim on it. */
  record Stranger(int tag, boolean hasDemand, Set<Integer> pids) {}

  /**
   * @param total the fleet's live backends, plus its tickets for backends that are being opened
   * @param unclaimed the backends of strangers and of nodes that are gone
   * @param present the number of health connections that hold tickets
   */
  record Count(int total, int unclaimed, int present, List<Stranger> strangers) {
    static final Count NONE = new Count(0, 0, 0, List.of());
  }

  private final Set<Integer> seen = new HashSet<>();

  /** Remembers a claim's pids, which may be newer than the last reading. */
  void note(Claim claim) {
    seen.addAll(claim.pids());
  }

  /** Returns the pids seen so far. A reading that starts now can prove only these pids dead. */
  Set<Integer> noted() {
    return Set.copyOf(seen);
  }

  boolean hasSeen(int pid) {
    return seen.contains(pid);
  }

  Count take(Fence.Reading reading, Set<Integer> notedBefore, List<Claim> claims) {
    Set<Integer> tags = claims.stream().map(Claim::tag).collect(Collectors.toSet());
    Set<Integer> claimed = new HashSet<>();
    claims.forEach(claim -> claimed.addAll(claim.pids()));
    List<Stranger> strangers = new ArrayList<>();
    int opening = 0;
    for (Set<Ticket> held : reading.tickets().values()) {
      Set<Integer> pids = numbers(held, Ticket.BACKEND);
      seen.addAll(pids);
      opening += numbers(held, Ticket.OPENING).size();
      for (int tag : numbers(held, Ticket.PRESENT)) {
        if (tags.contains(tag)) {
          claimed.addAll(pids);
        } else {
          strangers.add(new Stranger(tag, held.contains(new Ticket(Ticket.DEMAND, tag)), pids));
        }
      }
    }
    seen.removeIf(pid -> notedBefore.contains(pid) && !reading.alive().contains(pid));
    List<Integer> living = seen.stream().filter(reading.alive()::contains).toList();
    int unclaimed = (int) living.stream().filter(pid -> !claimed.contains(pid)).count();
    return new Count(opening + living.size(), unclaimed, reading.tickets().size(), strangers);
  }

  static Set<Integer> numbers(Set<Ticket> tickets, int kind) {
    return tickets.stream()
        .filter(ticket -> ticket.kind() == kind)
        .map(Ticket::number)
        .collect(Collectors.toSet());
  }
}
