package io.pgfleet.stats;

import java.util.Map;
import java.util.TreeMap;

/** Remembers each database's totals at the end of each of the last two {@code stats_period}s. */
public final class Periods {
  private Map<String, Totals> older = Map.of();
  private Map<String, Totals> old = Map.of();
  private long olderAt;
  private long oldAt;

  public Periods(long now) {
    olderAt = now;
    oldAt = now;
  }

  /** When the running period began. */
  public long startedAt() {
    return oldAt;
  }

  public void end(Map<String, Totals> totals, long now) {
    older = old;
    olderAt = oldAt;
    old = totals;
    oldAt = now;
  }

  /** Each database's traffic, with averages over the last whole period and the running one. */
  public Map<String, Traffic> traffic(Map<String, Totals> totals, long now) {
    Map<String, Traffic> traffic = new TreeMap<>();
    totals.forEach(
        (database, total) -> {
          Totals recent = total.since(older.getOrDefault(database, Totals.ZERO));
          traffic.put(database, new Traffic(total, recent, now - olderAt));
        });
    return traffic;
  }
}
