package io.pgfleet.proxy.login;

import io.pgfleet.auth.Secret;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Pools;
import io.pgfleet.pool.Slot;
import io.pgfleet.pool.Waiter;
import io.pgfleet.protocol.InternalQuery;
import io.pgfleet.proxy.client.ClientConnection;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frames;
import org.jspecify.annotations.Nullable;

/**
 * Runs {@code auth_query} for one login. The name is a bound value, and the connection is cleaned
 * first if a client has used it, so nothing that a client sends can change what runs.
 */
final class AuthQuery extends Waiter {
  /** Takes what was found. */
  interface Result {
    void accept(boolean exists, @Nullable Secret secret);
  }

  private final ClientConnection connection;
  private final Config config;
  private final @Nullable Database database;
  private final Result result;
  private @Nullable Pool pool;

  /** The database is null for the console. */
  AuthQuery(
      ClientConnection connection, Config config, @Nullable Database database, Result result) {
    this.connection = connection;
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
    Pools pools = connection.proxy().pools();
    if (where == null) {
      misconfigured(
          name.isEmpty() || name.equals(Database.CONSOLE)
              ? "cannot use the reserved \"pgbouncer\" database as an auth_dbname"
              : "authentication database \"" + name + "\" is not configured");
    } else if (!name.isEmpty() && pools.flags().isDisabled(name)) {
      connection.close(
          CloseReason.LOGIN_REFUSED.saying("authentication database \"" + name + "\" is disabled"));
    } else {
      pool = pools.enter(where, setting(Settings.AUTH_USER));
      if (pool == null) {
        connection.close(ClientLogin.TOO_MANY_POOLS);
      } else {
        pool.countLookups(1);
        pool.lane(connection.loop.index).acquire(this, connection.loop.nanoTime());
      }
    }
  }

  private void misconfigured(String cause) {
    ConnectionLog.LOG.error("{} {}", connection.label(), cause);
    connection.close(CloseReason.CONFIGURATION_ERROR);
  }

  @Override
  protected boolean prefers(Slot slot) {
    return ((ServerConnection) slot).internalQueries.isPristine();
  }

  @Override
  protected void serve(Slot slot, long now) {
    leavePool();
    ServerConnection server = (ServerConnection) slot;
    server.internalQueries.discardAll(() -> ask(server), this::serverLost);
  }

  private void ask(ServerConnection server) {
    server.internalQueries.run(
        server.protocol().ask(setting(Settings.AUTH_QUERY), connection.user),
        query -> {
          server.release();
          answered(query);
        },
        this::serverLost);
  }

  private void serverLost() {
    connection.close(CloseReason.SERVER_CRASHED);
  }

  private void answered(InternalQuery query) {
    ErrorOrNotice error = query.error();
    if (connection.isGone()) {
      return;
    }
    if (error != null) {
      ConnectionLog.LOG.error(
          "{} error in auth_query: {}: {}", connection.label(), error.severity(), error.message());
      connection.close(
          CloseReason.CONFIGURATION_ERROR.closeCause().logging("error response from auth_query"));
    } else if (query.rows().stream().anyMatch(row -> row.size() != 2) || query.rows().size() > 1) {
      misconfigured("auth_query must give at most one row, of a name and a password");
    } else if (query.value(0) == null) {
      result.accept(false, null);
    } else {
      String password = query.rows().get(0).get(1);
      result.accept(true, password == null ? null : Secret.parse(Frames.text(password)));
    }
  }

  @Override
  protected void refuse(CloseCause why) {
    leavePool();
    connection.close(why);
  }

  void abandon() {
    if (pool != null) {
      pool.lane(connection.loop.index).abandon(this);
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
