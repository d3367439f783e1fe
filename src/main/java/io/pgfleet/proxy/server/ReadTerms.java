package io.pgfleet.proxy.server;

import io.pgfleet.config.PoolMode;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.Rules;

/** What a pool does with plain reads. */
public record ReadTerms(int depth, boolean retries) {
  static ReadTerms of(Rules rules) {
    return rules.mode() == PoolMode.SESSION || rules.alwaysResets()
        ? new ReadTerms(1, false)
        : new ReadTerms(
            rules.config().get(Settings.PIPELINE_DEPTH, rules.database()),
            rules.config().get(Settings.RETRY_READS, rules.database()));
  }

  /** If not, no request is examined. */
  public boolean hasUse() {
    return depth > 1 || retries;
  }
}
