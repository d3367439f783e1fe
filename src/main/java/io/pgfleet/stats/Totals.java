package io.pgfleet.stats;

import java.util.Arrays;

/** An immutable snapshot of counters, which can be added to or subtracted from another. */
public final class Totals {
  static final int STATS = Stat.values().length;
  static final int SIZE = STATS + LatencyKind.values().length * LatencyKind.BUCKETS;
  public static final Totals ZERO = new Totals(new long[SIZE]);

  private final long[] counts;

  Totals(long[] counts) {
    this.counts = counts;
  }

  @SuppressWarnings("EnumOrdinal") // As in Counters.
  public long get(Stat stat) {
    return counts[stat.ordinal()];
  }

  public long get(LatencyKind span, int bucket) {
    return counts[span.index(bucket)];
  }

  public Totals plus(Totals other) {
    long[] sum = new long[SIZE];
    Arrays.setAll(sum, i -> counts[i] + other.counts[i]);
    return new Totals(sum);
  }

  /** What was counted since an earlier snapshot. */
  public Totals since(Totals earlier) {
    long[] difference = new long[SIZE];
    Arrays.setAll(difference, i -> Math.max(0, counts[i] - earlier.counts[i]));
    return new Totals(difference);
  }
}
