package io.pgfleet.proxy.server;

import io.pgfleet.config.PoolMode;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.PoolSettings;

/** What a pool does with plain reads. */
public record ReadSettings(int depth, boolean retries, boolean lazy) {
  static ReadSettings of(PoolSettings poolSettings) {
    return poolSettings.mode() == PoolMode.SESSION || poolSettings.alwaysResets()
        ? new ReadSettings(1, false, false)
        : new ReadSettings(
            poolSettings.config().get(Settings.PIPELINE_DEPTH, poolSettings.database()),
            poolSettings.config().get(Settings.RETRY_READS, poolSettings.database()),
            poolSettings.mode() == PoolMode.TRANSACTION
                && poolSettings.config().get(Settings.LAZY_TRANSACTIONS, poolSettings.database()));
  }

  /** Whether the pool has any use for plain reads on its primary. */
  public boolean usesPlainReads() {
    return depth > 1 || retries || lazy;
  }
}
