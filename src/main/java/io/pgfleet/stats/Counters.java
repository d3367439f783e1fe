package io.pgfleet.stats;

import java.util.concurrent.TimeUnit;

/** One lane's counts. Only its event loop writes them, so the query path pays for no atomics. */
public final class Counters {
  /** Long enough for one who looks every second to miss no peak. */
  private static final long PEAK_NANOS = TimeUnit.SECONDS.toNanos(2);

  public final ReadCounts reads = new ReadCounts();
  private final long[] counts = new long[Totals.SIZE];
  private final long[] peaks = new long[LatencyKind.values().length];
  private final long[] peakTimes = new long[LatencyKind.values().length];

  @SuppressWarnings("EnumOrdinal") // The array is indexed by the enum and never leaves the process.
  public void add(Stat stat, long amount) {
    counts[stat.ordinal()] += amount;
  }

  public void countQuery(long nanos) {
    add(Stat.QUERIES, 1);
    add(Stat.QUERY_NANOS, nanos);
  }

  /** One that took this long, and ended now. */
  public void countTransaction(long nanos, long now) {
    add(Stat.TRANSACTIONS, 1);
    add(Stat.TRANSACTION_NANOS, nanos);
    observe(LatencyKind.TRANSACTION, nanos, now);
  }

  /** Counts one thing that took this long, and ended now. */
  @SuppressWarnings("EnumOrdinal") // As above.
  public void observe(LatencyKind span, long nanos, long now) {
    counts[span.index(LatencyKind.bucket(nanos))]++;
    if (nanos >= recentPeak(span, now)) {
      peaks[span.ordinal()] = nanos;
      peakTimes[span.ordinal()] = now;
    }
  }

  @SuppressWarnings("EnumOrdinal") // As above.
  public long recentPeak(LatencyKind span, long now) {
    return now - peakTimes[span.ordinal()] < PEAK_NANOS ? peaks[span.ordinal()] : 0;
  }

  /** The counts as another thread sees them, which may be a moment behind. */
  public Totals snapshot() {
    return new Totals(counts.clone());
  }
}
