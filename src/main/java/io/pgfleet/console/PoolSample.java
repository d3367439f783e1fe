package io.pgfleet.console;

import io.pgfleet.pool.Pool;
import io.pgfleet.stats.LatencyKind;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * One pool at one moment.
 *
 * @param peakWaitMillis the longest wait that has ended in the last two seconds
 * @param limitedBy null while nobody waits
 * @param loginError why its last login to PostgreSQL failed; null if it worked
 * @param pins null unless pinned clients fill it
 */
public record PoolSample(
    Pool.Key key,
    int demand,
    int supply,
    int waiting,
    long waitMillis,
    long peakWaitMillis,
    @Nullable String limitedBy,
    @Nullable String loginError,
    @Nullable PinnedClients pins) {

  /**
   * The pinned clients of a pool that they fill.
   *
   * @param blocking whether clients wait, and a limit forbids another connection
   */
  record PinnedClients(int count, boolean blocking) {}

  /** Samples a pool. It must run on the control loop. */
  public static PoolSample of(Pool pool) {
    long now = System.nanoTime();
    int supply = pool.slots().size();
    int waiting = pool.waiting();
    return new PoolSample(
        pool.key(),
        (supply == 0 ? 0 : pool.busy()) + waiting,
        supply,
        waiting,
        waiting == 0 ? 0 : TimeUnit.NANOSECONDS.toMillis(pool.longestWait(now)),
        waiting == 0 ? 0 : TimeUnit.NANOSECONDS.toMillis(pool.recentPeak(LatencyKind.WAIT, now)),
        waiting == 0 ? null : pool.bottleneck(),
        pool.loginErrorAfter(now - PoolHistory.KEPT.toNanos()),
        pool.isFilledByPins() ? new PinnedClients(pool.pinned(), pool.isBlockedByPins()) : null);
  }
}
