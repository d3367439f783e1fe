package io.pgfleet.stats;

/** A row of {@link HeaviestRows}, whose weight is time. */
abstract class Tally {
  /** What its weight was when rows were last dropped. */
  long earlierWeight;

  boolean dropped;

  abstract long weight();

  final long recentWeight() {
    return weight() - earlierWeight;
  }
}
