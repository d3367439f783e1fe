package io.pgfleet.proxy;

import io.pgfleet.auth.Secret;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Pools;
import io.pgfleet.pool.Slot;
import io.pgfleet.pool.Waiter;
import io.pgfleet.session.Errand;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Report;
import org.jspecify.annotations.Nullable;

/**
 * Runs {@code auth_query} for one login. The name is a bound value, and the connection is cleaned
 * first if a client has used it, so nothing that a client sends can change what runs.
 */
final class Lookup extends Waiter {
  /** Takes what was found. */
  interface Result {
    void accept(boolean exists, @Nullable Secret secret);
  }

  private final Guest guest;
  private final Config config;
  private final @Nullable Database database;
  private final Result result;
  private @Nullable Pool pool;

  /** The database is null for the console. */
  Lookup(Guest guest, Config config, @Nullable Database database, Result result) {
    this.guest = guest;
    this.config = config;
    this.database = database;
    this.result = result;
  }

  static boolean isConfigured(Config config, @Nullable Database database, String name) {
    return database != null
        ? !config.get(Settings.AUTH_USER, database).isEmpty()
        : name.equals(Database.CONSOLE) && !config.get(Settings.AUTH_USER).isEmpty();
  }

  private String setting(Setting<String> setting) {
    return database == null ? config.get(setting) : config.get(setting, database);
  }

  void begin() {
    String name = setting(Settings.AUTH_DBNAME);
    Database where = name.isEmpty() ? database : config.database(name);
    Pools pools = guest.proxy().pools();
    if (where == null) {
      misconfigured(
          name.isEmpty() || name.equals(Database.CONSOLE)
              ? "cannot use the reserved \"pgbouncer\" database as an auth_dbname"
              : "authentication database \"" + name + "\" is not configured");
    } else if (!name.isEmpty() && pools.switches().isDisabled(name)) {
      guest.dismiss("authentication database \"" + name + "\" is disabled");
    } else {
      pool = pools.enter(where, setting(Settings.AUTH_USER));
      if (pool == null) {
        guest.dismiss("too many pools: the limit is " + Pools.MOST_POOLS);
      } else {
        pool.countLookups(1);
        pool.lane(guest.listener.index).acquire(this, System.nanoTime());
      }
    }
  }

  private void misconfigured(String cause) {
    Journal.LOG.error("{} {}", guest.label(), cause);
    guest.dismiss("bouncer config error");
  }

  @Override
  protected boolean prefers(Slot slot) {
    return ((Server) slot).chores.isPristine();
  }

  @Override
  protected void serve(Slot slot, long now) {
    leavePool();
    ((Server) slot).lookUp(setting(Settings.AUTH_QUERY), guest.user, this::answered);
  }

  /** The errand is null if the connection was lost. */
  private void answered(@Nullable Errand errand) {
    Report error = errand == null ? null : errand.error();
    if (guest.isGone()) {
      return;
    }
    if (errand == null) {
      guest.dismiss("server conn crashed?");
    } else if (error != null) {
      Journal.LOG.error(
          "{} error in auth_query: {}: {}", guest.label(), error.severity(), error.message());
      guest.dismiss("error response from auth_query", Report.fatal("bouncer config error"));
    } else if (errand.rows().stream().anyMatch(row -> row.size() != 2)
        || errand.rows().size() > 1) {
      misconfigured("auth_query must give at most one row, of a name and a password");
    } else if (errand.rows().isEmpty() || errand.rows().get(0).get(0) == null) {
      result.accept(false, null);
    } else {
      String password = errand.rows().get(0).get(1);
      result.accept(true, password == null ? null : Secret.parse(Frames.text(password)));
    }
  }

  @Override
  protected void refuse(Report report) {
    leavePool();
    guest.dismiss(report.message(), report);
  }

  void abandon() {
    if (pool != null) {
      pool.lane(guest.listener.index).abandon(this);
      leavePool();
    }
  }

  private void leavePool() {
    if (pool != null) {
      pool.countLookups(-1);
      pool.leave();
      pool = null;
    }
  }
}
