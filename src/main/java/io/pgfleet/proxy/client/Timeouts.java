package io.pgfleet.proxy.client;

import io.pgfleet.config.Config;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Pool;
import io.pgfleet.protocol.LazyTransactions;
import io.pgfleet.protocol.TransactionTiming;
import java.time.Duration;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** A client's timeouts, in nanoseconds. A timeout that is off is too long ever to pass. */
public record Timeouts(
    long login,
    long waiting,
    long queued,
    long notice,
    long query,
    long transaction,
    long idleInTransaction,
    long idle) {
  /** Keeps the global timeouts, so that a sweep need not work them out for every client. */
  public static final class Cache {
    private final Config config;
    private final Timeouts common;

    public Cache(Config config) {
      this.config = config;
      common = Timeouts.of(config, "", config.get(Settings.QUERY_WAIT_TIMEOUT));
    }

    public Timeouts global() {
      return common;
    }

    public Timeouts of(Pool pool, String user) {
      Duration waiting = config.get(Settings.QUERY_WAIT_TIMEOUT, pool.settings().database(), user);
      return config.users().containsKey(user) || nanosOf(waiting) != common.waiting
          ? Timeouts.of(config, user, waiting)
          : common;
    }
  }

  /** Returns the timeout that a client has passed by waiting this long for a server, or null. */
  public @Nullable CloseReason inQueue(long waited) {
    if (waited > queued) {
      return CloseReason.QUERY_TIMEOUT_IN_QUEUE;
    }
    return waited > waiting ? CloseReason.QUERY_WAIT_TIMEOUT : null;
  }

  /** Returns the timeout that a linked client has passed, or null. */
  public @Nullable CloseReason whileLinked(TransactionTiming timing, long now) {
    if (timing.query(now) > query) {
      return CloseReason.QUERY_TIMEOUT;
    } else if (timing.idleInTransaction(now) > idleInTransaction) {
      return CloseReason.IDLE_TRANSACTION_TIMEOUT;
    }
    return timing.transaction(now) > transaction ? CloseReason.TRANSACTION_TIMEOUT : null;
  }

  /** Returns the timeout that a client has passed by sending nothing for this long, or null. */
  @Nullable CloseReason whileUnlinked(LazyTransactions lazy, long silent, long now) {
    if (!lazy.isOpen()) {
      return silent > idle ? CloseReason.CLIENT_IDLE_TIMEOUT : null;
    } else if (silent > idleInTransaction) {
      return CloseReason.IDLE_TRANSACTION_TIMEOUT;
    }
    return lazy.age(now) > transaction ? CloseReason.TRANSACTION_TIMEOUT : null;
  }

  /** Returns the timeout that a plain read has passed by running this long, or null. */
  public @Nullable CloseReason whileReading(long ran) {
    if (ran > query) {
      return CloseReason.QUERY_TIMEOUT;
    }
    return ran > transaction ? CloseReason.TRANSACTION_TIMEOUT : null;
  }

  private static Timeouts of(Config config, String user, Duration waiting) {
    ToLongFunction<Setting<Duration>> nanos = setting -> nanosOf(config.get(setting, user));
    return new Timeouts(
        nanos.applyAsLong(Settings.CLIENT_LOGIN_TIMEOUT),
        nanosOf(waiting),
        // As in PgBouncer, a user's own query_timeout does not apply in the queue.
        nanosOf(config.get(Settings.QUERY_TIMEOUT)),
        nanos.applyAsLong(Settings.QUERY_WAIT_NOTIFY),
        nanos.applyAsLong(Settings.QUERY_TIMEOUT),
        nanos.applyAsLong(Settings.TRANSACTION_TIMEOUT),
        nanos.applyAsLong(Settings.IDLE_TRANSACTION_TIMEOUT),
        nanos.applyAsLong(Settings.CLIENT_IDLE_TIMEOUT));
  }

  private static long nanosOf(Duration timeout) {
    return timeout.isZero() ? Long.MAX_VALUE : timeout.toNanos();
  }
}
