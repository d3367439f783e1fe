package io.pgfleet.stats;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/** One lane's counts. Only its event loop writes them, so the query path pays for no atomics. */
public final class Counters {
  /** How long a peak is kept, so that a reader that samples every second misses none. */
  private static final long PEAK_NANOS = TimeUnit.SECONDS.toNanos(2);

  public final ReadCounts reads = new ReadCounts();

  /** The lost server connections, by what became of their clients. Any thread may read it. */
  public final Map<LossOutcome, Long> losses = new ConcurrentHashMap<>(0);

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

  /** Counts a transaction that took {@code nanos} and ended at {@code now}. */
  public void countTransaction(long nanos, long now) {
    add(Stat.TRANSACTIONS, 1);
    add(Stat.TRANSACTION_NANOS, nanos);
    observe(LatencyKind.TRANSACTION, nanos, now);
  }

  /** Records a duration that ended at {@code now} in the histogram and the recent peak. */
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

  /** Copies the counts. On another thread, the copy may be slightly out of date. */
  public Totals snapshot() {
    return new Totals(counts.clone());
  }
}
