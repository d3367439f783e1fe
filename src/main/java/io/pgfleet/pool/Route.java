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
  private final Map<String, PoolEndpoint> byAddress = new LinkedHashMap<>();
  private List<PoolEndpoint> current = List.of();
  private @Nullable List<Address> addresses;
  private int turn;

  Route(Pool pool, Budget budget) {
    this.pool = pool;
    this.budget = budget;
  }

  /** Takes the present addresses, and says whether they differ from the last ones. */
  boolean follow(List<Address> present, long now) {
    byAddress
        .values()
        .removeIf(endpoint -> endpoint.held == 0 && !current.contains(endpoint) && leave(endpoint));
    if (present.equals(addresses)) {
      return false;
    }
    addresses = present;
    List<PoolEndpoint> next = new ArrayList<>();
    for (Address address : present) {
      PoolEndpoint endpoint =
          byAddress.computeIfAbsent(
              address.toString(),
              key -> new PoolEndpoint(pool, address, budget.account(address), now));
      endpoint.address = address;
      next.add(endpoint);
    }
    current = next;
    return true;
  }

  private static boolean leave(PoolEndpoint endpoint) {
    endpoint.account.leave(endpoint);
    return true;
  }

  void close() {
    byAddress.values().forEach(Route::leave);
  }

  /** Whether a working address has fewer connections than are asked of the fleet. */
  boolean isRationed() {
    return current.stream()
        .anyMatch(
            endpoint ->
                !endpoint.failing && (endpoint.account.isLimited() || endpoint.want().cap() > 0));
  }

  boolean reaches(Predicate<Address> server) {
    return byAddress.values().stream().anyMatch(endpoint -> server.test(endpoint.address));
  }

  boolean leadsTo(PoolEndpoint endpoint) {
    return current.contains(endpoint);
  }

  /** Forgets failures, because something has changed that may have cured them. */
  void clearFailures(long now) {
    for (PoolEndpoint endpoint : byAddress.values()) {
      endpoint.failing = false;
      endpoint.retryAt = now;
    }
  }

  /** When an address may next be tried. */
  long retryAt(long now) {
    return now
        + current.stream()
            .mapToLong(endpoint -> Math.max(0, endpoint.retryAt - now))
            .min()
            .orElse(0);
  }

  /** Spreads a pool's demand, and the connections that it would open, over the usable addresses. */
  void ask(int demand, int minimum, int toOpen, long starvedSince, long now) {
    for (PoolEndpoint endpoint : byAddress.values()) {
      endpoint.demand = 0;
      endpoint.minimum = 0;
      endpoint.toOpen = 0;
      endpoint.starvedSince = starvedSince;
    }
    List<PoolEndpoint> usable = usable(now);
    for (PoolEndpoint endpoint : usable) {
      endpoint.demand =
          Math.min(demand, endpoint.demand + (demand + usable.size() - 1) / usable.size());
      endpoint.minimum =
          Math.min(minimum, endpoint.minimum + (minimum + usable.size() - 1) / usable.size());
    }
    int left = toOpen;
    for (int i = 0; left > 0 && i < toOpen * usable.size(); i++) {
      PoolEndpoint endpoint = usable.get(i % usable.size());
      boolean full =
          endpoint.account.isLimited()
              && usable.size() > 1
              && endpoint.held + endpoint.toOpen >= Math.max(endpoint.demand, endpoint.minimum);
      // One connection finds out whether a failing address is back.
      if (!full && !(endpoint.failing && endpoint.toOpen > 0)) {
        endpoint.toOpen++;
        left--;
      }
    }
  }

  private List<PoolEndpoint> usable(long now) {
    List<PoolEndpoint> ordered = new ArrayList<>(current);
    Collections.rotate(ordered, -turn);
    ordered.removeIf(endpoint -> now - endpoint.retryAt < 0);
    if (ordered.stream().anyMatch(endpoint -> !endpoint.address.fallback())) {
      ordered.removeIf(endpoint -> endpoint.address.fallback());
    }
    return takesTurns() || ordered.isEmpty() ? ordered : ordered.subList(0, 1);
  }

  /** Records that a connection to this address is being opened. */
  void took(PoolEndpoint endpoint) {
    int from = current.isEmpty() ? 0 : turn % current.size();
    int ahead = current.subList(from, current.size()).indexOf(endpoint);
    turn = (ahead >= 0 ? from + ahead : current.indexOf(endpoint)) + (takesTurns() ? 1 : 0);
  }

  private boolean takesTurns() {
    Values entry = pool.settings().database().values();
    return entry.get(Settings.LOAD_BALANCE_HOSTS) == HostOrder.ROUND_ROBIN;
  }
}
