package io.pgfleet.pool;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.stats.Stat;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/** Decides which pools are no longer wanted. */
final class PoolExpiry {
  private static final long NEVER_CONNECTED_NANOS = TimeUnit.SECONDS.toNanos(2);

  private PoolExpiry() {}

  /**
   * Whether to drop the pool. {@code gone} says that its database is no longer configured, and
   * {@code crowded} that the node has very many pools.
   */
  static boolean isExpired(Pool pool, Config config, boolean gone, boolean crowded, long now) {
    if (gone
        || (crowded
            && pool.failure != null
            && !pool.isOfStandby()
            && !isKeptOpen(config, pool.settings().database()))) {
      return pool.scheduler.unusedFor(now) >= 0;
    }
    if (pool.isOfStandby() || isKeptOpen(config, pool.settings().database())) {
      return false;
    }
    long unused = pool.scheduler.unusedFor(now);
    if (hasPassed(config.get(Settings.POOL_IDLE_TIMEOUT), unused)) {
      return true;
    } else if (!pool.settings().database().automatic()) {
      return false;
    }
    // A name that never led anywhere is most likely a mistake, or one of a flood.
    return hasPassed(config.get(Settings.AUTODB_IDLE_TIMEOUT), unused)
        || (unused > NEVER_CONNECTED_NANOS
            && pool.failure != null
            && pool.totals().get(Stat.SERVER_ASSIGNMENTS) == 0);
  }

  private static boolean hasPassed(Duration timeout, long nanos) {
    return !timeout.isZero() && nanos > timeout.toNanos();
  }

  /** Whether the database has a pool even without clients. */
  static boolean isKeptOpen(Config config, Database database) {
    return database.forcedUser() != null
        && !database.automatic()
        && config.get(Settings.MIN_POOL_SIZE, database) > 0;
  }
}
