package io.pgfleet.budget;

import io.pgfleet.common.Causes;
import io.vertx.core.Future;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Maintains this node's tickets on one server, takes the census, and tracks the fence's health. */
final class Fencing {
  private static final Logger LOG = LoggerFactory.getLogger(Fencing.class);

  private final String address;
  private final Fence fence;
  private final Census census;
  private final Orphans orphans = new Orphans();
  private int orphaned;
  private Set<Ticket> held = Set.of();
  private Fence.@Nullable Reading last;
  private Census.Count count = Census.Count.NONE;
  private boolean works;
  private boolean warned;

  Fencing(String address, Fence fence, Census census) {
    this.address = address;
    this.fence = fence;
    this.census = census;
  }

  /** Locks exactly the wanted tickets and takes a census. Gives true if all of them are held. */
  Future<Boolean> settle(Set<Ticket> wanted, Supplier<List<Claim>> claims, long now) {
    boolean worked = works;
    return exchange(wanted, claims, now)
        .recover(failure -> worked ? exchange(wanted, claims, now) : Future.failedFuture(failure))
        .onFailure(
            failure -> {
              works = false;
              if (!warned) {
                LOG.warn(
                    "budget of {}: fenced = 0, the health connection failed: {}",
                    address,
                    Causes.of(failure));
              }
              warned = true;
            });
  }

  private Future<Boolean> exchange(Set<Ticket> wanted, Supplier<List<Claim>> claims, long now) {
    Set<Integer> noted = census.noted();
    return fence
        .exchange(without(wanted, held), without(held, wanted))
        .onFailure(failure -> held = Set.of())
        .map(
            reading -> {
              if (!works) {
                LOG.info("budget of {}: fenced = 1", address);
              }
              works = true;
              warned = false;
              last = reading;
              held = reading.own();
              count = census.take(reading, noted, claims.get());
              orphaned = orphans.count(reading, census::hasSeen, now);
              return held.containsAll(wanted);
            });
  }

  private static Set<Ticket> without(Set<Ticket> some, Set<Ticket> others) {
    return some.stream().filter(ticket -> !others.contains(ticket)).collect(Collectors.toSet());
  }

  void note(Claim claim) {
    // Only a reading removes pids, so the census would grow without bound while the fence is down.
    if (works) {
      census.note(claim);
    }
  }

  boolean works() {
    return works;
  }

  boolean holdsExactly(Set<Ticket> wanted) {
    return held.equals(wanted);
  }

  /** Returns the last census, which stays in effect while the fence is down. */
  Census.Count count() {
    return count;
  }

  /** Returns an upper bound on the fleet's backends at the last census. */
  int maxBackends() {
    return count.total() + orphaned;
  }

  /** Returns each node's tickets from the last reading, or nothing while the fence is down. */
  Collection<Set<Ticket>> holders() {
    return !works || last == null ? List.of() : last.tickets().values();
  }

  /** Whether a claimed backend is alive. Pids from before a server restart do not count. */
  boolean hasBackendOf(Claim claim) {
    return last != null
        && claim.identity().equals(last.identity())
        && claim.pids().stream().anyMatch(last.alive()::contains);
  }

  String identity() {
    return last == null ? "" : last.identity();
  }

  /** Returns the server's slots for ordinary roles, or 0 before the first reading. */
  int capacity() {
    return last == null ? 0 : last.capacity();
  }

  Optional<ServerLimits> limits() {
    return Optional.ofNullable(last).map(Fence.Reading::limits);
  }

  /** Terminates a node's backends and health connection, and returns the number of backends. */
  Future<Integer> evict(int tag) {
    Set<Integer> sessions = new HashSet<>();
    Set<Integer> pids = new HashSet<>();
    if (works && last != null) {
      last.tickets()
          .forEach(
              (session, tickets) -> {
                if (tickets.contains(new Ticket(Ticket.PRESENT, tag))) {
                  sessions.add(session);
                  pids.addAll(Census.numbers(tickets, Ticket.BACKEND));
                }
              });
    }
    sessions.addAll(pids);
    return sessions.isEmpty() ? Future.succeededFuture(0) : fence.end(sessions).map(pids.size());
  }

  void close() {
    fence.close();
    held = Set.of();
    works = false;
    count = Census.Count.NONE;
    orphaned = 0;
    orphans.forget();
  }
}
