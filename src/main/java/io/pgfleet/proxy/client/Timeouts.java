package io.pgfleet.proxy.client;

import io.pgfleet.config.Config;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.protocol.TransactionTiming;
import java.time.Duration;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** One user's timeouts, in nanoseconds. One that is off is too long ever to pass. */
public record Timeouts(
    long login,
    long waiting,
    long notice,
    long query,
    long transaction,
    long idleInTransaction,
    long idle) {
  /** Saves working them out for every client in a sweep. */
  public static final class Cache {
    private final Config config;
    private final Timeouts common;

    public Cache(Config config) {
      this.config = config;
      common = Timeouts.of(config, "");
    }

    public Timeouts of(String user) {
      return config.users().containsKey(user) ? Timeouts.of(config, user) : common;
    }
  }

  /**
   * The one that has passed for a client that has waited so long for a server; null if none has.
   */
  public @Nullable CloseReason inQueue(long waited) {
    if (waited > query) {
      return CloseReason.QUERY_TIMEOUT_IN_QUEUE;
    }
    return waited > waiting ? CloseReason.QUERY_WAIT_TIMEOUT : null;
  }

  /** The one that has passed for a linked client; null if none has. */
  public @Nullable CloseReason whileLinked(TransactionTiming timing, long now) {
    if (timing.query(now) > query) {
      return CloseReason.QUERY_TIMEOUT;
    } else if (timing.idleInTransaction(now) > idleInTransaction) {
      return CloseReason.IDLE_TRANSACTION_TIMEOUT;
    }
    return timing.transaction(now) > transaction ? CloseReason.TRANSACTION_TIMEOUT : null;
  }

  /** The one that has passed for a plain read that has run so long; null if none has. */
  public @Nullable CloseReason whileReading(long ran) {
    if (ran > query) {
      return CloseReason.QUERY_TIMEOUT;
    }
    return ran > transaction ? CloseReason.TRANSACTION_TIMEOUT : null;
  }

  private static Timeouts of(Config config, String user) {
    ToLongFunction<Setting<Duration>> nanos =
        setting ->
            config.get(setting, user).isZero()
                ? Long.MAX_VALUE
                : config.get(setting, user).toNanos();
    return new Timeouts(
        nanos.applyAsLong(Settings.CLIENT_LOGIN_TIMEOUT),
        nanos.applyAsLong(Settings.QUERY_WAIT_TIMEOUT),
        nanos.applyAsLong(Settings.QUERY_WAIT_NOTIFY),
        nanos.applyAsLong(Settings.QUERY_TIMEOUT),
        nanos.applyAsLong(Settings.TRANSACTION_TIMEOUT),
        nanos.applyAsLong(Settings.IDLE_TRANSACTION_TIMEOUT),
        nanos.applyAsLong(Settings.CLIENT_IDLE_TIMEOUT));
  }
}
