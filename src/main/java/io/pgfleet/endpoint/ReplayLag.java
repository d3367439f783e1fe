package io.pgfleet.endpoint;

import java.util.ArrayDeque;

/**
 * Measures a standby's lag as the age of the oldest known WAL position that it has yet to replay.
 * The age of its last commit would be wrong, since that also grows while nobody writes.
 */
final class ReplayLag {
  /**
   * At this limit, a new position replaces the last but keeps its time, so lag is never too low.
   */
  private static final int MAX_POSITIONS = 4096;

  private static final int PAGE_BYTES = 8192;

  /** Allowance for a flush to a page boundary, which may end in an unreplayable partial record. */
  private static final int PARTIAL_RECORD_BYTES = 64 << 10;

  private record Lacked(long position, long since) {}

  private final ArrayDeque<Lacked> lacked = new ArrayDeque<>();
  private boolean measured;

  /**
   * Records one measurement, and returns the lag in nanoseconds.
   *
   * @param written a position that the primary had flushed at {@code askedAt}
   * @param commitAge the age of the last replayed commit, which the first measurement adds to the
   *     lag because it has no earlier positions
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
