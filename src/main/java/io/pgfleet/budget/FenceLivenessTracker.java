package io.pgfleet.budget;

import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** Works out which nodes are alive from the last census of each server. */
final class FenceLivenessTracker implements FenceLiveness {
  /** A census that began longer ago than this is too old to prove that a node has vanished. */
  private static final long FRESH_NANOS = TimeUnit.MILLISECONDS.toNanos(1500);

  private final Budget budget;
  private final Collection<ServerBudget> accounts;
  private Set<Integer> marks = Set.of();

  FenceLivenessTracker(Budget budget, Collection<ServerBudget> accounts) {
    this.budget = budget;
    this.accounts = accounts;
  }

  @Override
  public void setMarks(Set<Integer> own) {
    marks = own;
  }

  Stream<Ticket> markTickets() {
    return marks.stream().map(mark -> new Ticket(Ticket.MARK, mark));
  }

  @Override
  public Map<Integer, Set<Integer>> present() {
    Map<Integer, Set<Integer>> present = new HashMap<>();
    for (ServerBudget account : accounts) {
      for (Set<Ticket> held : account.fencing.holders()) {
        Census.numbers(held, Ticket.PRESENT)
            .forEach(tag -> present.put(tag, Census.numbers(held, Ticket.MARK)));
      }
    }
    present.remove(budget.tag);
    return present;
  }

  @Override
  public Presence find(List<Claim> claims) {
    List<ServerBudget> fenced =
        accounts.stream().filter(account -> account.fencing.works()).toList();
    Set<ServerBudget> asked = new HashSet<>(claims.isEmpty() ? fenced : List.of());
    boolean blind = false;
    for (Claim claim : claims) {
      List<ServerBudget> same = fenced.stream().filter(account -> account.serves(claim)).toList();
      if (same.stream().anyMatch(account -> account.fencing.hasBackendOf(claim))) {
        return Presence.ALIVE;
      }
      blind |= same.isEmpty();
      asked.addAll(same);
    }
    if (blind || asked.isEmpty()) {
      return Presence.UNKNOWN;
    }
    return asked.stream().allMatch(account -> budget.now() - account.countedAt() < FRESH_NANOS)
        ? Presence.VANISHED
        : Presence.PENDING;
  }

  @Override
  public void recount() {
    budget.recount();
  }
}
