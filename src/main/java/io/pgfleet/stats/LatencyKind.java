package io.pgfleet.stats;

import java.util.List;

/** A kind of duration for which a histogram is kept. */
public enum LatencyKind {
  WAIT,
  TRANSACTION;

  /** The upper bounds of all buckets but the last, in microseconds. */
  public static final List<Long> BOUNDS =
      List.of(
          100L,
          500L,
          1000L,
          5000L,
          10_000L,
          50_000L,
          100_000L,
          250_000L,
          500_000L,
          1_000_000L,
          5_000_000L,
          30_000_000L);

  public static final int BUCKETS = BOUNDS.size() + 1;
  private static final long[] NANOS = BOUNDS.stream().mapToLong(micros -> micros * 1000).toArray();

  /** Returns the index of a bucket in a lane's array of counts. */
  @SuppressWarnings("EnumOrdinal") // The index never leaves the process.
  int index(int bucket) {
    return Totals.STATS + ordinal() * BUCKETS + bucket;
  }

  static int bucket(long nanos) {
    int bucket = 0;
    while (bucket < NANOS.length && nanos > NANOS[bucket]) {
      bucket++;
    }
    return bucket;
  }
}
