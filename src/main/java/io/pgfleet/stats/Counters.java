package io.pgfleet.stats;

/** One lane's counts. Only its event loop writes them, so the query path pays for no atomics. */
public final class Counters {
  private final long[] counts = new long[Totals.SIZE];

  @SuppressWarnings("EnumOrdinal") // The array is indexed by the enum and never leaves the process.
  public void add(Stat stat, long amount) {
    counts[stat.ordinal()] += amount;
  }

  /** The counts as another thread sees them, which may be a moment behind. */
  public Totals snapshot() {
    return new Totals(counts.clone());
  }
}
