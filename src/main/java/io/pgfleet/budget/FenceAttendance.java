package io.pgfleet.budget;

import io.pgfleet.endpoint.Finding;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** Reads who is alive from the last census of each account. */
final class FenceAttendance implements Attendance {
  /** A census that began longer ago proves nothing about now. */
  private static final long FRESH_NANOS = TimeUnit.MILLISECONDS.toNanos(1500);

  private final Budget budget;
  private final Collection<Account> accounts;
  private Set<Integer> marks = Set.of();

  FenceAttendance(Budget budget, Collection<Account> accounts) {
    this.budget = budget;
    this.accounts = accounts;
  }

  @Override
  public void signAs(Set<Integer> own) {
    marks = own;
  }

  Stream<Ticket> signature() {
    return marks.stream().map(mark -> new Ticket(Ticket.MARK, mark));
  }

  @Override
  public Map<Integer, Set<Integer>> present() {
    Map<Integer, Set<Integer>> present = new HashMap<>();
    for (Account account : accounts) {
      for (Set<Ticket> held : account.fencing().holders()) {
        Census.numbers(held, Ticket.PRESENT)
            .forEach(tag -> present.put(tag, Census.numbers(held, Ticket.MARK)));
      }
    }
    present.remove(budget.tag());
    return present;
  }

  @Override
  public Finding find(List<Claim> claims) {
    List<Account> fenced = accounts.stream().filter(account -> account.fencing().works()).toList();
    Set<Account> asked = new HashSet<>(claims.isEmpty() ? fenced : List.of());
    boolean blind = false;
    for (Claim claim : claims) {
      List<Account> same = fenced.stream().filter(account -> account.serves(claim)).toList();
      if (same.stream().anyMatch(account -> account.fencing().hasBackendOf(claim))) {
        return Finding.ALIVE;
      }
      blind |= same.isEmpty();
      asked.addAll(same);
    }
    if (blind || asked.isEmpty()) {
      return Finding.UNKNOWN;
    }
    return asked.stream().allMatch(account -> budget.now() - account.countedAt() < FRESH_NANOS)
        ? Finding.VANISHED
        : Finding.PENDING;
  }

  @Override
  public void recount() {
    budget.recount();
  }
}
