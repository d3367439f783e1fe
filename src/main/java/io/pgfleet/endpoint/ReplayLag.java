package io.pgfleet.endpoint;

import java.util.ArrayDeque;

/**
 * How far a standby is behind in time: the age of the oldest position that it was known to lack,
 * and still lacks. The time of its last commit would not do, since that also grows while nobody
 * writes.
 */
final class ReplayLag {
  /**
   * Past this many, a new position takes the last one's place and time, so no lag seems shorter.
   */
  private static final int MAX_POSITIONS = 4096;

  private static final int PAGE_BYTES = 8192;

  /** A flush that ends with a page may end inside a record, which no standby can replay. */
  private static final int PARTIAL_RECORD_BYTES = 64 << 10;

  private record Lacked(long position, long since) {}

  private final ArrayDeque<Lacked> lacked = new ArrayDeque<>();
  private boolean measured;

  /**
   * Takes one measurement, and gives the lag in nanoseconds.
   *
   * @param written a position that the primary had flushed at {@code askedAt}
   * @param commitAge that of the last commit replayed, which stands in for what came before the
   *     first
   */
  long measure(long written, long replayed, long commitAge, long askedAt, long now) {
    long due = written % PAGE_BYTES == 0 ? written - PARTIAL_RECORD_BYTES : written;
    boolean first = !measured;
    measured = true;
    lacked.removeIf(each -> each.position <= replayed);
    if (due > replayed && (lacked.isEmpty() || due > lacked.getLast().position)) {
      long since = first ? askedAt - commitAge : askedAt;
      lacked.add(
          new Lacked(due, lacked.size() < MAX_POSITIONS ? since : lacked.removeLast().since));
    }
    return lacked.isEmpty() ? 0 : now - lacked.element().since;
  }
}
