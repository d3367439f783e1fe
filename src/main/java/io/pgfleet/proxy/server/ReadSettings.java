package io.pgfleet.proxy.server;

import io.pgfleet.config.PoolMode;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.PoolSettings;

/** What a pool does with plain reads. */
public record ReadSettings(int depth, boolean retries) {
  static ReadSettings of(PoolSettings poolSettings) {
    return poolSettings.mode() == PoolMode.SESSION || poolSettings.alwaysResets()
        ? new ReadSettings(1, false)
        : new ReadSettings(
            poolSettings.config().get(Settings.PIPELINE_DEPTH, poolSettings.database()),
            poolSettings.config().get(Settings.RETRY_READS, poolSettings.database()));
  }

  public boolean pipelinesOrRetries() {
    return depth > 1 || retries;
  }
}
