package io.pgfleet.endpoint;

import io.netty.util.NetUtil;
import io.pgfleet.auth.PasswordAttempts;
import io.pgfleet.auth.PlainSecret;
import io.pgfleet.auth.Secret;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.config.TlsMode;
import io.pgfleet.tls.ServerTls;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.net.SocketAddress;
import io.vertx.pgclient.PgConnectOptions;
import io.vertx.pgclient.PgException;
import io.vertx.pgclient.SslMode;
import io.vertx.sqlclient.Row;
import io.vertx.sqlclient.RowSet;
import io.vertx.sqlclient.Tuple;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The node's own connection to one server. It opens on demand, and closes on any failure except the
 * server's refusal of a {@link Lease#attempt}.
 */
public final class HealthConnection {
  private static final Logger LOG = LoggerFactory.getLogger(HealthConnection.class);

  /** How long a statement or a login may take before the connection counts as lost. */
  private static final long TIMEOUT_MILLIS = 3000;

  /** Numbers the sessions of all connections, so that a server's next connection repeats none. */
  private static final AtomicLong SESSIONS = new AtomicLong();

  /** TCP settings that let the server notice a node's vanished host in about six seconds. */
  public static final Map<String, String> KEEPALIVES =
      Map.of(
          "tcp_keepalives_idle", "3", "tcp_keepalives_interval", "1", "tcp_keepalives_count", "3");

  /** The user, secret and configuration with which a health connection logs in. */
  public record Login(Config config, String user, @Nullable Secret secret) {}

  /** Connects to a fixed IP address, but gives TLS the host name that resolved to it. */
  private static final class PinnedOptions extends PgConnectOptions {
    private final SocketAddress socket;

    PinnedOptions(PgConnectOptions options, SocketAddress socket) {
      super(options);
      this.socket = socket;
    }

    @Override
    public SocketAddress getSocketAddress() {
      return socket;
    }
  }

  private final Vertx vertx;
  private final Address address;
  private final Supplier<Login> login;
  private final Function<Address, PasswordAttempts> passwords;
  private List<String> hosts;
  private Map<Capability, String> missing = Map.of();
  private @Nullable Future<HealthSession> connection;
  private long sessionNumber;

  public HealthConnection(
      Vertx vertx,
      Address address,
      Supplier<Login> login,
      Function<Address, PasswordAttempts> passwords) {
    this.passwords = passwords;
    this.vertx = vertx;
    this.address = address;
    this.login = login;
    hosts = List.of(address.host());
  }

  /** One component's handle on the shared connection. */
  public static final class Lease {
    private final Supplier<HealthConnection> shared;
    private boolean used;

    /** The lease asks for the connection at each use, since {@link Health} drops unused ones. */
    Lease(Supplier<HealthConnection> shared) {
      this.shared = shared;
    }

    /**
     * Runs the SQL that {@code sql} builds from the missing capabilities, in one round trip. If
     * {@code sql} throws, the query fails but the session stays open.
     */
    public Future<RowSet<Row>> query(Function<Set<Capability>, String> sql) {
      used = true;
      return shared.get().run(sql, null, failure -> true);
    }

    /** Runs a statement, and keeps the session open if the server refuses it. */
    public Future<RowSet<Row>> attempt(String sql) {
      return attempt(lacking -> sql);
    }

    /** Like {@link #attempt(String)}, but builds the SQL from the missing capabilities. */
    public Future<RowSet<Row>> attempt(Function<Set<Capability>, String> sql) {
      used = true;
      return shared.get().run(sql, null, failure -> !HealthSession.isRefusal(failure));
    }

    /** Like {@link #attempt(Function)}, but prepares the statement because it runs often. */
    public Future<RowSet<Row>> attemptPrepared(
        Function<Set<Capability>, String> sql, Tuple parameters) {
      used = true;
      return shared.get().run(sql, parameters, failure -> !HealthSession.isRefusal(failure));
    }

    /** Ends the session and its locks, if this lease was used. The next query opens a new one. */
    public void close() {
      if (used) {
        used = false;
        shared.get().end();
      }
    }
  }

  /** Whether a session is open or is being opened. */
  boolean hasSession() {
    return connection != null;
  }

  /** Sets the configured host names that now resolve to this address. */
  void knownAs(List<String> names) {
    hosts = names;
  }

  /** Returns the sequence number of the session that was opened most recently. */
  long sessionNumber() {
    return sessionNumber;
  }

  /** Returns the capabilities that the server withheld when it was last probed. */
  Set<Capability> missing() {
    return missing.keySet();
  }

  private Future<RowSet<Row>> run(
      Function<Set<Capability>, String> sql,
      @Nullable Tuple parameters,
      Predicate<Throwable> fatal) {
    Future<HealthSession> opened = connection == null ? open() : connection;
    connection = opened;
    AtomicBoolean unwritten = new AtomicBoolean();
    return opened
        .compose(
            session -> {
              session.probeAgainIfDue();
              report(session.missing());
              unwritten.set(true);
              String text = sql.apply(missing.keySet());
              unwritten.set(false);
              return parameters == null ? session.query(text) : session.execute(text, parameters);
            })
        .timeout(TIMEOUT_MILLIS, TimeUnit.MILLISECONDS)
        .onFailure(
            failure -> {
              if (opened.equals(connection)
                  && !unwritten.get()
                  && (opened.failed() || fatal.test(failure))) {
                end();
              }
            });
  }

  private void report(Map<Capability, String> now) {
    for (Capability each : Capability.values()) {
      if (now.containsKey(each) && !missing.containsKey(each)) {
        LOG.warn("server {} gives no {} ({}): {}", address, each, now.get(each), each.loss());
      } else if (missing.containsKey(each) && !now.containsKey(each)) {
        LOG.info("server {} gives its {} again", address, each);
      }
    }
    missing = now;
  }

  void end() {
    if (connection != null) {
      connection.onSuccess(HealthSession::close);
      connection = null;
    }
  }

  private Future<HealthSession> open() {
    sessionNumber = SESSIONS.incrementAndGet();
    Login as = login.get();
    PasswordAttempts attempts = passwords.apply(address);
    return onContext(attempts.first()).compose(ready -> open(as, attempts));
  }

  private Future<HealthSession> open(Login as, PasswordAttempts attempts) {
    return open(new Login(as.config(), as.user(), attempts.secret()))
        .recover(
            failure ->
                failure instanceof PgException error && error.getSqlState().startsWith("28")
                    ? onContext(attempts.next())
                        .compose(more -> more ? open(as, attempts) : Future.failedFuture(failure))
                    : Future.failedFuture(failure));
  }

  private <T> Future<T> onContext(CompletableFuture<T> step) {
    return Future.fromCompletionStage(step, vertx.getOrCreateContext());
  }

  private Future<HealthSession> open(Login as) {
    Config config = as.config().withServerTls(as.config().serverTlsFor(hosts, address.port()));
    InetAddress ip = address.ip();
    TlsMode mode = ip == null ? TlsMode.DISABLE : config.get(Settings.SERVER_TLS_SSLMODE);
    PgConnectOptions options =
        new PgConnectOptions()
            .setHost(ip == null ? address.host() : NetUtil.toAddressString(ip))
            .setPort(address.port())
            .setDatabase(config.get(Settings.HEALTH_CHECK_DBNAME))
            .setUser(as.user())
            .setCachePreparedStatements(true)
            .setPassword(as.secret() instanceof PlainSecret plain ? plain.password() : "")
            // The trust options verify the certificate, so REQUIRE serves for every TLS mode.
            .setSslMode(mode == TlsMode.DISABLE ? SslMode.DISABLE : SslMode.REQUIRE)
            .addProperty("application_name", "pgfleet health");
    // Poolers refuse this parameter in a startup packet.
    options.getProperties().remove("extra_float_digits");
    AtomicReference<@Nullable Throwable> refusal = new AtomicReference<>();
    if (mode != TlsMode.DISABLE) {
      options.setSslOptions(ServerTls.forHealth(config, hosts, refusal::set));
    }
    return mode != TlsMode.DISABLE && !mode.required()
        ? open(new PgConnectOptions(options))
            .recover(refused -> open(options.setSslMode(SslMode.DISABLE)))
        : open(options)
            .recover(
                failure -> Future.failedFuture(Objects.requireNonNullElse(refusal.get(), failure)));
  }

  private Future<HealthSession> open(PgConnectOptions options) {
    InetAddress ip = address.ip();
    if (ip == null) {
      return HealthSession.open(vertx, options);
    }
    try {
      InetAddress named = InetAddress.getByAddress(hosts.get(0), ip.getAddress());
      return HealthSession.open(
          vertx,
          new PinnedOptions(
              options,
              SocketAddress.inetSocketAddress(new InetSocketAddress(named, address.port()))));
    } catch (UnknownHostException e) {
      return Future.failedFuture(e);
    }
  }
}
