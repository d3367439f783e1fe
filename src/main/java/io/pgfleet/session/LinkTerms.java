package io.pgfleet.session;

import io.pgfleet.config.Config;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.Settings;

/**
 * The settings that a conversation obeys.
 *
 * @param mostStatements what a server connection keeps; 0 passes named statements through
 * @param followsSql whether SQL that changes the session is looked for
 */
public record LinkTerms(
    PoolMode mode, int mostStatements, long mostBytes, boolean simpleQueries, boolean followsSql) {
  public static LinkTerms of(Config config, PoolMode mode) {
    return new LinkTerms(
        mode,
        mode == PoolMode.SESSION ? 0 : config.get(Settings.MAX_PREPARED_STATEMENTS),
        config.get(Settings.MAX_PACKET_SIZE),
        !config.get(Settings.DISABLE_PQEXEC),
        mode != PoolMode.SESSION);
  }

  /** Whether clients take turns on a server connection, and so must be kept apart. */
  boolean shared() {
    return mode != PoolMode.SESSION;
  }
}
