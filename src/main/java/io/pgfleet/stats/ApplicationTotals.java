package io.pgfleet.stats;

/** What an application has used of a pool. Times are in nanoseconds. */
public final class ApplicationTotals extends Tally {
  public final ApplicationKey key;
  public long transactions;
  public long held;
  public long idleInTransaction;
  public long waited;

  /** This field and the four below are gauges, which are filled in only in a snapshot's copy. */
  public int clients;

  public int holding;
  public int waiting;
  public int capped;
  public long longestWait;

  public ApplicationTotals(ApplicationKey key) {
    this.key = key;
  }

  @Override
  long weight() {
    return held + waited;
  }

  /** Adds the other row's figures to this row, and returns this row. */
  public ApplicationTotals add(ApplicationTotals other) {
    transactions += other.transactions;
    held += other.held;
    idleInTransaction += other.idleInTransaction;
    waited += other.waited;
    clients += other.clients;
    holding += other.holding;
    waiting += other.waiting;
    capped += other.capped;
    longestWait = Math.max(longestWait, other.longestWait);
    return this;
  }
}
