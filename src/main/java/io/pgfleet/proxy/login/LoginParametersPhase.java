package io.pgfleet.proxy.login;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.netty.buffer.ByteBuf;
import io.pgfleet.common.Version;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Lane;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Slot;
import io.pgfleet.pool.Waiter;
import io.pgfleet.protocol.ClientSession;
import io.pgfleet.proxy.client.ClientConnection;
import io.pgfleet.proxy.client.ClientPhase;
import io.pgfleet.proxy.client.PooledClient;
import io.pgfleet.proxy.client.Timeouts;
import io.pgfleet.proxy.server.LoginParametersCache;
import io.pgfleet.proxy.server.PoolServers;
import io.pgfleet.proxy.server.ReplicationClient;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.proxy.server.ServerPreparation;
import io.pgfleet.proxy.server.SocketView;
import io.pgfleet.proxy.server.StartupParameters;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.MessageSink;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The phase in which a client that has been let into a pool is told the server's parameters. That
 * takes a server only if what is known of them will not do, or if the client replicates.
 */
final class LoginParametersPhase extends Waiter
    implements ClientPhase, ServerPreparation.Borrower, ReplicationClient {
  /** After this long, a login uses the cached parameters without a server's confirmation. */
  private static final long CHECK_NANOS = TimeUnit.SECONDS.toNanos(1);

  private final StartupParameters startup;
  private final ClientConnection connection;
  private final Config config;
  private final Lane lane;
  private final LoginParametersCache welcomes;
  private @Nullable ServerConnection server;
  private @Nullable ClientSession session;

  /** The client has been counted into the pool, under that configuration. */
  LoginParametersPhase(
      ClientConnection connection, Config config, Pool pool, StartupParameters startup) {
    this.connection = connection;
    this.config = config;
    this.startup = startup;
    lane = pool.lane(connection.loop.index);
    welcomes = PoolServers.of(pool).loginParameters;
  }

  @Override
  public StartupParameters startup() {
    return startup;
  }

  void begin() {
    long now = connection.loop.nanoTime();
    LoginParametersCache.LoginParameters known = welcomes.get();
    if (startup.replicates()) {
      lane.acquireOwn(this, now);
    } else if (known == null
        || (spelled(known) == null && lane.hasIdle())
        || (welcomes.isInDoubt(now)
            && (lane.pool().hasSpareCapacity(now) || welcomes.checks.get() > 0))) {
      lane.acquire(this, now);
    } else {
      welcomeAsKnown(known);
    }
    connection.socket.flush();
  }

  /** Returns the client's parameters in the server's spelling, or null if that is unknown. */
  private @Nullable Parameters spelled(LoginParametersCache.LoginParameters known) {
    Parameters asked = known.defaults().with(startup.parameters());
    return asked.equals(known.defaults()) ? asked : welcomes.spelling(asked);
  }

  private void welcomeAsKnown(LoginParametersCache.LoginParameters known) {
    newSession(requireNonNullElse(spelled(known), known.defaults().with(startup.parameters())));
    welcome(known.reported());
    connection.socket.deliver();
  }

  private ClientSession newSession(Parameters parameters) {
    endSession();
    // A replication connection gets its client's parameters at its own startup.
    session =
        new ClientSession(
            parameters,
            startup.replicates() ? Parameters.NONE : Parameters.of(startup.parameters()),
            connection.memory);
    return session;
  }

  private void endSession() {
    if (session != null) {
      session.end();
    }
  }

  private PooledClient welcome(Map<String, String> reported) {
    ClientSession own = requireNonNull(session);
    own.toldAtLogin(reported);
    PooledClient client = new PooledClient(connection, config, lane, own, startup.longKey());
    connection.enter(client);
    connection.chargeHeap(0);
    ByteBuf out = connection.socket.buffer();
    Backend.authentication(out, Backend.AUTH_OK, new byte[0]);
    Map<String, String> told = new LinkedHashMap<>(reported);
    // These replace the values of a server that is itself a pooler.
    told.put("pgbouncer.version", Version.PGBOUNCER);
    told.put("pgbouncer.max_prepared_statements", config.show(Settings.MAX_PREPARED_STATEMENTS));
    told.put("pgbouncer.pool_mode", Settings.POOL_MODE.show(lane.pool().settings().mode()));
    told.forEach(
        (name, value) ->
            Backend.parameterStatus(
                out,
                name,
                requireNonNullElse(own.parameters().get(name.toLowerCase(Locale.ROOT)), value)));
    Backend.keyData(out, client.key());
    String notice = config.get(Settings.LOGIN_NOTIFY_MESSAGE);
    if (!notice.isEmpty()) {
      ErrorOrNotice.of("NOTICE", "00000", notice).write(out);
    }
    lane.counters().add(Stat.LOGINS, 1);
    Backend.ready(out, Backend.IDLE);
    connection.socket.flush();
    return client;
  }

  @Override
  protected void serve(Slot slot, long now) {
    ServerConnection given = (ServerConnection) slot;
    server = given;
    given.heldBy(this);
    given.preparation.checkDefaults(this, now, () -> askServer(given, connection.loop.nanoTime()));
  }

  private void askServer(ServerConnection given, long now) {
    if (!given.isHeldBy(this)) {
      given.release(now);
      return;
    } else if (!given.loginParametersCheck.isDue(now)) {
      given.preparation.start(this, sessionOn(given), now);
      return;
    }
    given.loginParametersCheck.run(
        () -> {
          if (given.isHeldBy(this)) {
            given.preparation.align(this, sessionOn(given), connection.loop.nanoTime());
          } else {
            given.release();
          }
        });
  }

  private ClientSession sessionOn(ServerConnection given) {
    Parameters defaults = given.loginParametersCheck.welcome().defaults();
    return newSession(startup.replicates() ? defaults : defaults.with(startup.parameters()));
  }

  @Override
  public @Nullable MessageSink corrections() {
    return null;
  }

  @Override
  public void prepared(Parameters asked, long now) {
    ServerConnection given = requireNonNull(server);
    Map<String, String> reported = new LinkedHashMap<>(given.protocol().parameters().reported());
    if (!startup.parameters().containsKey(SettingsSql.READ_ONLY)) {
      reported.computeIfPresent(
          SettingsSql.READ_ONLY, given.loginParametersCheck.welcome().reported()::getOrDefault);
    }
    PooledClient client = welcome(reported);
    if (startup.replicates()) {
      client.replicateOver(given, now);
    } else {
      welcomes.spelled(asked, requireNonNull(session).parameters());
      given.releaseUnused(now);
      client.resume(now);
    }
  }

  @Override
  public void rejected(CloseCause why) {
    connection.close(why);
  }

  @Override
  public void serverLost(CloseCause why, boolean untouched) {
    if (untouched && !startup.replicates()) {
      server = null;
      lane.retry(this);
    } else {
      connection.close(why);
    }
  }

  @Override
  public long clientId() {
    return connection.id;
  }

  @Override
  protected void refuse(CloseCause why) {
    ErrorOrNotice report = why.error();
    connection.close(
        startup.replicates()
            ? CloseReason.SERVER_REFUSED
                .closeCause()
                .telling(
                    ErrorOrNotice.of(
                        "FATAL", report.code(), "server login failed: " + report.message()))
            : why);
  }

  @Override
  public void readable() {
    connection.readAhead();
  }

  @Override
  public void reconfigured() {
    if (connection.proxy().config().database(connection.database) == null) {
      connection.close(CloseReason.DATABASE_REMOVED);
    }
  }

  @Override
  public void end(CloseCause why) {
    stopWaiting();
    endSession();
    lane.pool().leave();
  }

  /**
   * Ends the wait. If the client has a server connection, that is running an internal query and is
   * released afterwards.
   */
  private void stopWaiting() {
    if (server == null) {
      lane.abandon(this);
    } else if (server.isHeldBy(this)) {
      server.heldBy(null);
    }
  }

  @Override
  public @Nullable Runnable overdue(Timeouts.Cache cache, long now) {
    Timeouts timeouts = cache.of(lane.pool(), connection.user);
    LoginParametersCache.LoginParameters known = welcomes.get();
    if (known != null && !startup.replicates() && now - waitingSince() > CHECK_NANOS) {
      return ifStillWaiting(
          () -> {
            stopWaiting();
            welcomeAsKnown(known);
          });
    }
    CloseReason reason =
        now - connection.connectedAt > timeouts.login()
            ? CloseReason.CLIENT_LOGIN_TIMEOUT_SERVER_DOWN
            : timeouts.inQueue(now - waitingSince());
    return reason == null
        ? null
        : ifStillWaiting(() -> connection.closeAfterWait(reason, lane.pool()));
  }

  /** Another client's timeout, acted on first, may have freed a server for this one. */
  private Runnable ifStillWaiting(Runnable action) {
    return () -> {
      if (!connection.isGone() && connection.phase().equals(this)) {
        action.run();
      }
    };
  }

  @Override
  public String application() {
    return startup.application();
  }

  @Override
  public SocketView view() {
    return connection.view(
        server == null ? "waiting" : "active",
        waitingSince(),
        server == null ? connection.loop.nanoTime() - waitingSince() : 0,
        server == null ? 0 : server.id,
        "",
        0);
  }
}
