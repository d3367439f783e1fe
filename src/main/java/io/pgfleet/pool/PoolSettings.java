package io.pgfleet.pool;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.QueueOrder;
import io.pgfleet.config.SessionState;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Target;
import java.util.Collections;
import java.util.stream.Stream;

/** The settings of one pool, worked out once for each configuration. Times are in nanoseconds. */
public record PoolSettings(
    Config config,
    Database database,
    PoolMode mode,
    int size,
    int reserve,
    int minimum,
    long lifetime,
    long checkDelay,
    boolean roundRobin,
    boolean alwaysResets) {
  static PoolSettings of(Config config, Database database, String user) {
    int size = config.get(Settings.DEFAULT_POOL_SIZE, database, user);
    int minimum = config.get(Settings.MIN_POOL_SIZE, database);
    return new PoolSettings(
        config,
        database,
        config.get(Settings.POOL_MODE, database, user),
        size == 0 ? Integer.MAX_VALUE : size,
        size == 0
            ? 0
            : Math.min(
                config.get(Settings.RESERVE_POOL_SIZE, database, user), Integer.MAX_VALUE - size),
        size == 0 ? minimum : Math.min(minimum, size),
        config.get(Settings.SERVER_LIFETIME, database).toNanos(),
        config.get(Settings.SERVER_CHECK_QUERY).isEmpty()
            ? Long.MAX_VALUE
            : config.get(Settings.SERVER_CHECK_DELAY).toNanos(),
        config.get(Settings.SERVER_ROUND_ROBIN),
        config.get(Settings.SERVER_RESET_QUERY_ALWAYS));
  }

  public SessionState sessionState() {
    return config.get(Settings.SESSION_STATE, database);
  }

  boolean isFair() {
    return config.get(Settings.POOL_QUEUE, database) == QueueOrder.FAIR;
  }

  /** The most connections that an application may hold; 0 for no limit. */
  public int capOf(String application) {
    return config.application(application).get(Settings.APPLICATION_POOL_SIZE);
  }

  public Target target() {
    return config.target(database);
  }

  private boolean sameValue(Setting<?> setting, PoolSettings other) {
    return setting.equals(Settings.SERVER_TLS_SSLMODE)
        ? config.get(setting, database).equals(other.config.get(setting, other.database))
        : database.values().get(setting).equals(other.database.values().get(setting));
  }

  /**
   * Whether the other settings lead to the same database. Hosts are compared by their addresses
   * later.
   */
  @SuppressWarnings("ReferenceEquality") // On the query path; a reload makes another object.
  boolean samePlace(PoolSettings other) {
    return this == other
        || (database.serverName().equals(other.database.serverName())
            && !Collections.disjoint(database.values().ports(), other.database.values().ports())
            && !Collections.disjoint(
                database.values().get(Settings.HOST), other.database.values().get(Settings.HOST)));
  }

  /** Whether a connection with the other settings reaches the same database and state. */
  public boolean sameLogin(PoolSettings other) {
    return target() == other.target()
        && sessionState() == other.sessionState()
        && database.values().ports().equals(other.database.values().ports())
        && Stream.of(
                Settings.HOST,
                Settings.SERVER_TLS_SSLMODE,
                Settings.DBNAME,
                Settings.FORCED_USER,
                Settings.CONNECT_QUERY,
                Settings.CLIENT_ENCODING,
                Settings.DATESTYLE,
                Settings.TIMEZONE,
                Settings.APPLICATION_NAME)
            .allMatch(setting -> sameValue(setting, other));
  }
}
