package io.pgfleet.stats;

/** A row of {@link HeaviestRows}, whose weight is time. */
abstract class Tally {
  /** The row's weight when the table last dropped rows. */
  long earlierWeight;

  boolean dropped;

  abstract long weight();

  final long recentWeight() {
    return weight() - earlierWeight;
  }
}
