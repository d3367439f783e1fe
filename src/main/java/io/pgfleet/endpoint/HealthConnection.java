package io.pgfleet.endpoint;

import io.netty.util.NetUtil;
import io.pgfleet.auth.PlainSecret;
import io.pgfleet.auth.Secret;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.config.TlsMode;
import io.pgfleet.tls.ServerTls;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.pgclient.PgBuilder;
import io.vertx.pgclient.PgConnectOptions;
import io.vertx.pgclient.SslMode;
import io.vertx.sqlclient.Pool;
import io.vertx.sqlclient.PoolOptions;
import io.vertx.sqlclient.Row;
import io.vertx.sqlclient.RowSet;
import io.vertx.sqlclient.SqlConnection;
import java.net.InetAddress;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A node's own session on one server. It opens on demand, and closes on any failure. */
public final class HealthConnection {
  /** How long a statement or a login may take before the connection counts as lost. */
  private static final long TIMEOUT_MILLIS = 3000;

  /** Make the server notice within about six seconds that a node's host has vanished. */
  public static final Map<String, String> KEEPALIVES =
      Map.of(
          "tcp_keepalives_idle", "3", "tcp_keepalives_interval", "1", "tcp_keepalives_count", "3");

  /** Sets only what the server's version has. */
  private static final String PREPARE =
      """
      SELECT pg_catalog.set_config(name, value, false) FROM pg_catalog.pg_settings JOIN (VALUES \
      ('statement_timeout', '0'), ('idle_session_timeout', '0'), ('search_path', 'pg_catalog'), \
      ('tcp_keepalives_idle', '3'), ('tcp_keepalives_interval', '1'), \
      ('tcp_keepalives_count', '3'), ('tcp_user_timeout', '6000')) wanted (name, value) USING (name)""";

  /** Whom to log in as, under which settings. */
  public record Login(Config config, String user, @Nullable Secret secret) {}

  /**
   * The pool of one is there to be closed: nothing else ends the socket on which a server refused
   * TLS.
   */
  private record Session(Pool owner, SqlConnection sql) {}

  private final Vertx vertx;
  private final Address address;
  private final Supplier<Login> login;
  private @Nullable Future<Session> connection;

  public HealthConnection(Vertx vertx, Address address, Supplier<Login> login) {
    this.vertx = vertx;
    this.address = address;
    this.login = login;
  }

  /** One user's share of the connection. */
  public final class Lease {
    private boolean used;

    /** Runs statements in one round trip. */
    public Future<RowSet<Row>> query(String sql) {
      used = true;
      return run(sql);
    }

    /**
     * Ends the session, and with it the locks that this user took. Another user opens a new one.
     */
    public void close() {
      if (used) {
        used = false;
        end();
      }
    }
  }

  Lease lease() {
    return new Lease();
  }

  private Future<RowSet<Row>> run(String sql) {
    Future<Session> used = connection == null ? open() : connection;
    connection = used;
    return used.compose(session -> session.sql.query(sql).execute())
        .timeout(TIMEOUT_MILLIS, TimeUnit.MILLISECONDS)
        .onFailure(
            failure -> {
              if (used.equals(connection)) {
                end();
              }
            });
  }

  void end() {
    if (connection != null) {
      connection.onSuccess(session -> session.owner.close());
      connection = null;
    }
  }

  private Future<Session> open() {
    Login as = login.get();
    Config config = as.config();
    InetAddress ip = address.ip();
    TlsMode mode = ip == null ? TlsMode.DISABLE : config.get(Settings.SERVER_TLS_SSLMODE);
    PgConnectOptions options =
        new PgConnectOptions()
            .setHost(
                ip == null || mode == TlsMode.VERIFY_FULL
                    ? address.host()
                    : NetUtil.toAddressString(ip))
            .setPort(address.port())
            .setDatabase(config.get(Settings.HEALTH_CHECK_DBNAME))
            .setUser(as.user())
            .setPassword(as.secret() instanceof PlainSecret plain ? plain.password() : "")
            .setSslMode(SslMode.valueOf(mode.name()))
            .addProperty("application_name", "pgfleet health");
    if (mode != TlsMode.DISABLE) {
      options.setSslOptions(ServerTls.forHealth(config));
    }
    return mode == TlsMode.PREFER
        ? open(new PgConnectOptions(options).setSslMode(SslMode.REQUIRE))
            .recover(refused -> open(options.setSslMode(SslMode.DISABLE)))
        : open(options);
  }

  private Future<Session> open(PgConnectOptions options) {
    Pool owner =
        PgBuilder.pool()
            .with(new PoolOptions().setMaxSize(1))
            .connectingTo(options)
            .using(vertx)
            .build();
    return owner
        .getConnection()
        .compose(sql -> sql.query(PREPARE).execute().map(new Session(owner, sql)))
        .onFailure(failure -> owner.close());
  }
}
