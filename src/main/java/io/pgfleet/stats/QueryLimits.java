package io.pgfleet.stats;

import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The limits that this node obeys. The control loop changes them, and any thread may read them. */
public final class QueryLimits {
  private volatile Map<QueryId, QueryLimit> limits = Map.of();

  public boolean isEmpty() {
    return limits.isEmpty();
  }

  public @Nullable QueryLimit of(@Nullable QueryId id) {
    return id == null ? null : limits.get(id);
  }

  public List<QueryLimit> all() {
    return limits.values().stream()
        .sorted(Comparator.comparing(limit -> limit.id.toString()))
        .toList();
  }

  /** Replaces the limits. A statement that stays limited keeps its counts. */
  public void replace(Map<QueryId, QueryLimit.Terms> wanted) {
    Map<QueryId, QueryLimit> next = new HashMap<>();
    wanted.forEach(
        (id, terms) -> {
          QueryLimit limit = limits.getOrDefault(id, new QueryLimit(id, terms));
          limit.change(terms);
          next.put(id, limit);
        });
    limits = Map.copyOf(next);
  }
}
