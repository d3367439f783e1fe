package io.pgfleet.pool;

import io.pgfleet.config.Settings;
import java.util.Collection;

/**
 * Decides whether a pool needs its timer. One with no demand and only idle connections rests, until
 * a client ends that or the first of those connections is due to close.
 */
final class PlanTimer {
  private final Pool pool;
  private Runnable setTimer = () -> {};
  private long restingSince;
  private long restNanos;

  PlanTimer(Pool pool) {
    this.pool = pool;
  }

  void use(Runnable setter) {
    setTimer = setter;
  }

  /**
   * Sets the timer after each plan. {@code content} says that the plan wanted nothing opened or
   * closed.
   */
  void planned(boolean content, boolean hadClients, Collection<Slot> slots, long now) {
    if (content && isQuiet(hadClients, slots)) {
      restingSince = now;
      restNanos = untilFirstClose(slots, now);
      pool.resting = restNanos > 0;
      // Looked at again after the flag is set, so that a client who came between is not missed.
      if (restNanos > 0 && isQuiet(hadClients, slots)) {
        return;
      }
    }
    pool.resting = false;
    setTimer.run();
  }

  void resumeIfDue(long now) {
    if (now - restingSince >= restNanos) {
      pool.resumeTimer();
    }
  }

  private boolean isQuiet(boolean hadClients, Collection<Slot> slots) {
    return pool.waiting() == 0
        && (pool.clients() > 0) == hadClients
        && pool.scheduler.idle() == slots.size()
        && !pool.quota.isOver()
        && slots.stream().allMatch(slot -> slot.dueCloseCause() == null);
  }

  private long untilFirstClose(Collection<Slot> slots, long now) {
    PoolSettings poolSettings = pool.settings();
    long idleTimeout = poolSettings.config().get(Settings.SERVER_IDLE_TIMEOUT).toNanos();
    long left = Long.MAX_VALUE;
    for (Slot slot : slots) {
      if (poolSettings.lifetime() > 0) {
        left = Math.min(left, poolSettings.lifetime() - Math.max(0, now - slot.bornAt));
      }
      if (idleTimeout > 0 && slots.size() > poolSettings.minimum()) {
        left = Math.min(left, idleTimeout - Math.max(0, now - slot.idleSince));
      }
    }
    return left;
  }
}
