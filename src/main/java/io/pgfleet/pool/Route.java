package io.pgfleet.pool;

import io.pgfleet.budget.Budget;
import io.pgfleet.config.HostOrder;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Values;
import io.pgfleet.endpoint.Address;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The addresses of one pool, and which of them its next connections go to. */
final class Route {
  private final Pool pool;
  private final Budget budget;
  private final Map<String, Berth> berths = new LinkedHashMap<>();
  private List<Berth> current = List.of();
  private @Nullable List<Address> addresses;
  private int turn;

  Route(Pool pool, Budget budget) {
    this.pool = pool;
    this.budget = budget;
  }

  /** Takes the present addresses, and says whether they differ from the last ones. */
  boolean follow(List<Address> present, long now) {
    berths.values().removeIf(berth -> berth.held == 0 && !current.contains(berth) && leave(berth));
    if (present.equals(addresses)) {
      return false;
    }
    addresses = present;
    List<Berth> next = new ArrayList<>();
    for (Address address : present) {
      Berth berth =
          berths.computeIfAbsent(
              address.toString(), key -> new Berth(pool, address, budget.account(address), now));
      berth.address = address;
      next.add(berth);
    }
    current = next;
    return true;
  }

  private static boolean leave(Berth berth) {
    berth.account.leave(berth);
    return true;
  }

  void close() {
    berths.values().forEach(Route::leave);
  }

  /** Whether a working address has fewer connections than are asked of the fleet. */
  boolean isRationed() {
    return current.stream()
        .anyMatch(berth -> !berth.failing && (berth.account.isLimited() || berth.want().cap() > 0));
  }

  boolean reaches(Predicate<Address> server) {
    return berths.values().stream().anyMatch(berth -> server.test(berth.address));
  }

  boolean leadsTo(Berth berth) {
    return current.contains(berth);
  }

  /** Forgets failures, because something has changed that may have cured them. */
  void clearFailures(long now) {
    for (Berth berth : berths.values()) {
      berth.failing = false;
      berth.retryAt = now;
    }
  }

  /** When an address may next be tried. */
  long retryAt(long now) {
    return now
        + current.stream().mapToLong(berth -> Math.max(0, berth.retryAt - now)).min().orElse(0);
  }

  /** Spreads a pool's demand, and the connections that it would open, over the usable addresses. */
  void ask(int demand, int minimum, int toOpen, long starvedSince, long now) {
    for (Berth berth : berths.values()) {
      berth.demand = 0;
      berth.minimum = 0;
      berth.toOpen = 0;
      berth.starvedSince = starvedSince;
    }
    List<Berth> usable = usable(now);
    for (Berth berth : usable) {
      berth.demand = Math.min(demand, berth.demand + (demand + usable.size() - 1) / usable.size());
      berth.minimum =
          Math.min(minimum, berth.minimum + (minimum + usable.size() - 1) / usable.size());
    }
    int left = toOpen;
    for (int i = 0; left > 0 && i < toOpen * usable.size(); i++) {
      Berth berth = usable.get(i % usable.size());
      boolean full =
          berth.account.isLimited()
              && usable.size() > 1
              && berth.held + berth.toOpen >= Math.max(berth.demand, berth.minimum);
      // One connection finds out whether a failing address is back.
      if (!full && !(berth.failing && berth.toOpen > 0)) {
        berth.toOpen++;
        left--;
      }
    }
  }

  private List<Berth> usable(long now) {
    List<Berth> ordered = new ArrayList<>(current);
    Collections.rotate(ordered, -turn);
    ordered.removeIf(berth -> now - berth.retryAt < 0);
    if (ordered.stream().anyMatch(berth -> !berth.address.fallback())) {
      ordered.removeIf(berth -> berth.address.fallback());
    }
    return takesTurns() || ordered.isEmpty() ? ordered : ordered.subList(0, 1);
  }

  /** Notes that a connection is being opened there. */
  void took(Berth berth) {
    int from = current.isEmpty() ? 0 : turn % current.size();
    int ahead = current.subList(from, current.size()).indexOf(berth);
    turn = (ahead >= 0 ? from + ahead : current.indexOf(berth)) + (takesTurns() ? 1 : 0);
  }

  private boolean takesTurns() {
    Values entry = pool.rules().database().values();
    return entry.get(Settings.LOAD_BALANCE_HOSTS) == HostOrder.ROUND_ROBIN;
  }
}
