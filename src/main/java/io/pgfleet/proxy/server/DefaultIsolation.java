package io.pgfleet.proxy.server;

import io.pgfleet.catalog.CatalogWatch;
import io.pgfleet.pool.Pool;
import io.pgfleet.sql.TransactionModes.Isolation;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The isolation level that one pool's server gives a transaction unless its client chooses another.
 * PostgreSQL does not report that setting, so a pool with lazy transactions asks for it every
 * second while it is in use. Any thread may use this object.
 */
public final class DefaultIsolation {
  /** Gives the default whatever the connection's last client has set, and takes no snapshot. */
  private static final String QUERY =
      "SET LOCAL default_transaction_isolation TO DEFAULT; SHOW default_transaction_isolation";

  private static final long INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(1);

  /** One answer of the server's. The level is absent if the query failed. */
  private record Reading(Isolation level, CatalogWatch watch, long askedAt) {
    boolean isYoungerThan(long nanos, long now) {
      return now - askedAt < nanos && !watch.hasNewerDefaults(askedAt);
    }
  }

  private volatile @Nullable Reading last;

  DefaultIsolation() {}

  /** Returns the level as it was last seen, however long ago; absent if it never was. */
  public Isolation latest() {
    Reading known = last;
    return known == null ? Isolation.ABSENT : known.level;
  }

  /** Returns the level if it has been seen recently enough to rely on, and otherwise absent. */
  public Isolation current(long now) {
    Reading known = last;
    return known != null && known.isYoungerThan(2 * INTERVAL_NANOS, now)
        ? known.level
        : Isolation.ABSENT;
  }

  public boolean isDue(long now) {
    Reading known = last;
    return known == null || !known.isYoungerThan(INTERVAL_NANOS, now);
  }

  /** Whether this connection should ask before it is used. */
  static boolean isDueOn(ServerConnection server, long now) {
    Pool pool = server.lane().pool();
    return PoolServers.readSettings(pool).lazy()
        && !pool.isOfStandby()
        && server.openRequest.owner() == null
        && PoolServers.of(pool).isolation.isDue(now);
  }

  /** Asks the server, and then runs {@code next} unless the connection is lost. */
  static void ask(ServerConnection server, long now, Runnable next) {
    DefaultIsolation isolation = PoolServers.of(server.lane().pool()).isolation;
    server.internalQueries.run(
        server.protocol().ask(QUERY),
        query -> {
          String value = query.value(0);
          isolation.last =
              new Reading(
                  value == null ? Isolation.ABSENT : Isolation.ofSetting(value),
                  server.catalog.watch,
                  now);
          next.run();
        });
  }
}
