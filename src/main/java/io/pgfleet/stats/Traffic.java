package io.pgfleet.stats;

import org.jspecify.annotations.Nullable;

/** A database's totals, and the part of them that fell in the latest period. */
public record Traffic(Totals total, Totals recent, long periodNanos) {
  public static final Traffic NONE = new Traffic(Totals.ZERO, Totals.ZERO, 0);

  public Traffic plus(Traffic other) {
    return new Traffic(
        total.plus(other.total),
        recent.plus(other.recent),
        Math.max(periodNanos, other.periodNanos));
  }

  /** The total as the console shows it: a count, or microseconds. */
  public long total(Stat stat) {
    return per(stat) == null ? total.get(stat) : total.get(stat) / 1000;
  }

  /** Returns a count's rate per second, or a time's mean per event in microseconds. */
  public long average(Stat stat) {
    Stat per = per(stat);
    if (per != null) {
      return recent.get(stat) / 1000 / Math.max(1, recent.get(per));
    }
    return periodNanos == 0 ? 0 : (long) (recent.get(stat) * 1e9 / periodNanos);
  }

  /** Returns the count by which a time is averaged, or null if the statistic is not a time. */
  public static @Nullable Stat per(Stat stat) {
    return switch (stat) {
      case TRANSACTION_NANOS -> Stat.TRANSACTIONS;
      case QUERY_NANOS -> Stat.QUERIES;
      case WAIT_NANOS -> Stat.SERVER_ASSIGNMENTS;
      default -> null;
    };
  }
}
