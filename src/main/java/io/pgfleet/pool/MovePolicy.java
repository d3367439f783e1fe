package io.pgfleet.pool;

import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Decides when one lane's free connection goes to another lane. For that lane's loop. */
final class MovePolicy {
  /**
   * How long a client waits for one of its own lane's connections, while another lane's idle ones
   * are in demand there. Without it, connections of a busy pool would move with every few
   * transactions.
   */
  static final long MOVE_DELAY_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

  /**
   * How much longer another lane's client must have waited before a connection is worth moving. A
   * lane with waiters also gives up only one in that time, or all would swing from lane to lane.
   */
  private static final long SLACK_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

  private final Lane lane;
  private long movedAt;

  MovePolicy(Lane lane, long now) {
    this.lane = lane;
    movedAt = now - SLACK_NANOS;
  }

  void moved(long now) {
    movedAt = now;
  }

  /** The lane whose first waiter should have this connection, if that is not our own. */
  @Nullable Lane neediest(Slot slot, long now) {
    Lane best = null;
    for (Lane other : lane.pool.lanes) {
      if (other.index() == lane.index() || !isWanting(other)) {
        continue;
      }
      boolean ahead =
          lane.waiters.isEmpty() ? mayTake(other, slot.idleSince, now) : yieldsTo(other, now);
      if (ahead && (best == null || other.waiters.isAheadOf(best.waiters, now))) {
        best = other;
      }
    }
    return best;
  }

  private boolean yieldsTo(Lane other, long now) {
    ApplicationQueue ours = lane.waiters.choose(now);
    ApplicationQueue theirs = other.waiters.first();
    if (ours.isOfSameApplication(theirs)) {
      long lead = lane.waiters.oldest() - other.waiters.oldest();
      return hasNone(other) ? lead > 0 : lead > SLACK_NANOS && now - movedAt >= SLACK_NANOS;
    }
    int excess = ours.rank(now) - theirs.rank(now);
    long lead = ours.turnSince - theirs.turnSince;
    // One that is on its way does not yet count as held.
    boolean yields =
        other.incoming.get() == 0 && (excess > 0 || (excess == 0 && lead > SLACK_NANOS));
    (yields ? ours : theirs).passOver();
    return yields;
  }

  static boolean isWanting(Lane lane) {
    int waiting = lane.waiters.size();
    return waiting > 0 && waiting > lane.incoming.get();
  }

  /**
   * Whether the lane's first waiter gets another lane's connection that has been idle since then.
   */
  static boolean mayTake(Lane taker, long idleSince, long now) {
    return hasNone(taker)
        || now - taker.waiters.oldest() >= MOVE_DELAY_NANOS
        || now - idleSince >= MOVE_DELAY_NANOS;
  }

  private static boolean hasNone(Lane lane) {
    return lane.owned + lane.incoming.get() == 0;
  }
}
