package io.pgfleet.protocol;

import io.pgfleet.config.Config;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.SessionState;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Target;

/**
 * The settings that the relay obeys.
 *
 * @param maxStatements what a server connection keeps; 0 passes named statements through
 * @param needsWritable whether the pool leaves a server that has become read-only
 */
public record RelaySettings(
    PoolMode mode,
    int maxStatements,
    long maxBytes,
    boolean simpleQueries,
    SessionState state,
    boolean needsWritable) {
  public static RelaySettings of(Config config, PoolMode mode, SessionState state, Target target) {
    return new RelaySettings(
        mode,
        mode == PoolMode.SESSION ? 0 : config.get(Settings.MAX_PREPARED_STATEMENTS),
        config.get(Settings.MAX_PACKET_SIZE),
        !config.get(Settings.DISABLE_PQEXEC),
        mode == PoolMode.SESSION ? SessionState.OFF : state,
        mode != PoolMode.SESSION && target == Target.READ_WRITE);
  }

  /** Whether SQL that changes the session is looked for. */
  public boolean followsSql() {
    return state != SessionState.OFF;
  }

  /** Whether clients take turns on a server connection, and so must be kept apart. */
  public boolean shared() {
    return mode != PoolMode.SESSION;
  }
}
