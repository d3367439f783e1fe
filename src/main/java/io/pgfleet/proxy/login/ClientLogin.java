package io.pgfleet.proxy.login;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNullElse;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.unix.PeerCredentials;
import io.netty.util.NetUtil;
import io.pgfleet.auth.AuthStep;
import io.pgfleet.auth.LoginAttempt;
import io.pgfleet.auth.Method;
import io.pgfleet.auth.Secret;
import io.pgfleet.common.SystemUser;
import io.pgfleet.config.AuthType;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.net.SocketLimit;
import io.pgfleet.net.Sockets;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.client.ClientConnection;
import io.pgfleet.proxy.client.ConsoleClient;
import io.pgfleet.proxy.client.OldPasswordLogins;
import io.pgfleet.proxy.client.ProxyContext;
import io.pgfleet.proxy.server.LoadedConfig;
import io.pgfleet.proxy.server.PoolServers;
import io.pgfleet.proxy.server.Replication;
import io.pgfleet.proxy.server.SocketView;
import io.pgfleet.proxy.server.StartupParameters;
import io.pgfleet.tls.Handshake;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.Message;
import io.pgfleet.wire.ProtocolException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.security.cert.X509Certificate;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Supplier;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/** The phase in which a client proves who it is, and is then let into a pool or the console. */
final class ClientLogin extends LoginPhase {
  /** PostgreSQL's own limit on a password, which leaves room for cloud tokens. */
  private static final int MAX_ANSWER_BYTES = 65_540;

  private static final int MAX_SHOWN_CHARACTERS = 128;

  static final CloseCause TOO_MANY_POOLS =
      CloseReason.LIMIT_REACHED.saying("too many pools: the limit is " + Pools.MAX_POOLS);

  private final LoadedConfig loaded;
  private final StartupParameters startup;
  private final LoginAttempt caller;
  private final @Nullable Database database;
  private AuthStep.@Nullable Ask asked;
  private Executor worker;
  private @Nullable AuthQuery lookup;

  /** The work that waits for a worker. A client that leaves takes it, and its password, away. */
  private volatile Supplier<AuthStep> queued = ClientLogin::abandoned;

  ClientLogin(
      ClientConnection connection,
      LoadedConfig loaded,
      StartupParameters startup,
      @Nullable X509Certificate ourCertificate) {
    super(connection);
    this.loaded = loaded;
    this.startup = startup;
    database = loaded.config().database(startup.database());
    worker = connection.proxy().derivation;
    InetSocketAddress remote = connection.remote();
    Handshake handshake = connection.socket.handshake();
    caller =
        new LoginAttempt(
            startup.user(),
            startup.database(),
            startup.replication() == Replication.PHYSICAL,
            remote == null ? null : remote.getAddress(),
            name -> Sockets.isPeer(connection.socket.channel, name),
            handshake == null ? Set.of() : handshake.peerNames(),
            ourCertificate);
  }

  void begin() {
    Config config = loaded.config();
    if (config.get(Settings.LOG_CONNECTIONS)) {
      String tls = SocketView.tlsOf(connection.socket);
      ConnectionLog.LOG.info(
          "{} login attempt: db={} user={} tls={} replication={}",
          connection.label(),
          connection.database,
          connection.user,
          tls.isEmpty() ? "no" : tls,
          startup.replication().logged);
    }
    CloseReason objection =
        connection
            .proxy()
            .clientLimits
            .objection(config, database, connection.database, connection.user);
    Method method = loaded.access().method(caller);
    if (isOwnUser()) {
      admit(null);
    } else if (objection != null) {
      connection.close(objection);
    } else if (method == null) {
      connection.close(CloseReason.LOGIN_REFUSED.saying("no authentication method is found"));
    } else if (method.type() == AuthType.ANY && database != null && database.forcedUser() == null) {
      connection.close(
          CloseReason.CONFIGURATION_ERROR
              .closeCause()
              .logging("auth_type=any requires forced user"));
    } else if (method.needsKnownUser()
        && !loaded.access().users().contains(connection.user)
        && !connection.user.equals(Database.CONSOLE)
        && AuthQuery.isConfigured(config, database, connection.database)) {
      lookup =
          new AuthQuery(
              connection, config, database, (exists, secret) -> found(method, exists, secret));
      lookup.begin();
    } else {
      worker = method.type() == AuthType.LDAP ? connection.proxy().directory : worker;
      challenge(
          method,
          loaded.access().users().contains(connection.user)
              || (isConsole() && connection.user.equals(Database.CONSOLE)),
          loaded.access().secret(connection.user));
    }
  }

  private static AuthStep abandoned() {
    return new AuthStep.Refuse("client unexpected eof");
  }

  private boolean isConsole() {
    return connection.database.equals(Database.CONSOLE);
  }

  /** Whether the node's own system user opens the console as pgbouncer, on a Unix socket. */
  private boolean isOwnUser() {
    PeerCredentials peer =
        isConsole() && connection.user.equals(Database.CONSOLE)
            ? Sockets.peer(connection.socket.channel)
            : null;
    return peer != null && Integer.toUnsignedLong(peer.uid()) == SystemUser.UID;
  }

  private void found(Method method, boolean exists, @Nullable Secret secret) {
    lookup = null;
    if (secret != null) {
      loaded.access().recordQueriedSecret(secret);
    }
    if (!exists && method.type() == AuthType.TRUST) {
      // With no password to get wrong, there is nothing to look like.
      connection.close(CloseReason.LOGIN_REFUSED.saying("no such user"));
    } else {
      challenge(method, exists, secret);
    }
  }

  private void challenge(Method method, boolean exists, @Nullable Secret secret) {
    if (!exists && method.needsKnownUser()) {
      ConnectionLog.LOG.info("{} no such user: {}", connection.label(), connection.user);
    }
    step(loaded.access().begin(method, caller, exists, secret));
  }

  private void step(AuthStep step) {
    if (connection.isGone()) {
      return;
    }
    if (step instanceof AuthStep.Ask ask) {
      asked = ask;
      Backend.authentication(connection.socket.buffer(), ask.code(), ask.data());
      connection.socket.flush();
      connection.socket.deliver();
    } else if (step instanceof AuthStep.Admit admit) {
      if (admit.oldPassword()) {
        countOldPassword();
      }
      if (!admit.signature().isEmpty()) {
        Backend.authentication(
            connection.socket.buffer(),
            Backend.AUTH_SASL_FINAL,
            admit.signature().getBytes(US_ASCII));
      }
      admit(admit.secret());
    } else if (step instanceof AuthStep.Refuse refuse) {
      connection.close(CloseReason.AUTHENTICATION_FAILED.saying(refuse.message()));
    }
  }

  private void countOldPassword() {
    InetAddress address = caller.address();
    ConnectionLog.LOG.info("{} logged in with the replaced password", connection.label());
    connection
        .proxy()
        .oldPasswordLogins
        .count(
            new OldPasswordLogins.Caller(
                connection.user,
                StringUtils.left(connection.database, MAX_SHOWN_CHARACTERS),
                StringUtils.left(application(), MAX_SHOWN_CHARACTERS),
                address == null ? "unix" : NetUtil.toAddressString(address),
                loaded.access().oldPasswordExpiry(connection.user)));
  }

  @Override
  public void readable() {
    AuthStep.Ask ask = asked;
    ByteBuf in = connection.socket.inbox();
    // The type is judged at once, since a second startup message would seem to have a long body.
    if (ask != null
        && in.isReadable()
        && in.getByte(in.readerIndex()) != Frontend.PASSWORD
        && in.getByte(in.readerIndex()) != Frontend.TERMINATE) {
      throw new ProtocolException("expected a password message");
    }
    Message message = ask == null ? null : Frames.take(connection.socket.inbox(), MAX_ANSWER_BYTES);
    connection.socket.setReading(
        ask != null || connection.socket.inbox().readableBytes() < ClientConnection.READ_AHEAD);
    if (ask == null || message == null) {
      return;
    }
    if (message.type() == Frontend.TERMINATE) {
      connection.close(CloseReason.CLIENT_CLOSE_REQUEST.closeCause().silent());
      return;
    }

    asked = null;
    byte[] answer = ByteBufUtil.getBytes(message.body());
    connection.chargeHeap(startup.bytes() + answer.length);
    if (!ask.costly()) {
      step(ask.next().apply(answer));
      return;
    }
    queued = () -> ask.next().apply(answer);
    try {
      CompletableFuture.supplyAsync(() -> queued.get(), worker)
          .whenCompleteAsync(
              (next, failure) ->
                  step(
                      failure == null
                          ? next
                          : new AuthStep.Refuse("password authentication failed")),
              connection.loop);
    } catch (RejectedExecutionException e) {
      connection.close(CloseReason.LIMIT_REACHED.saying("too many logins are waiting; try again"));
    }
  }

  private void admit(@Nullable Secret secret) {
    ProxyContext proxy = connection.proxy();
    Config config = proxy.config();
    Database entry = config.database(connection.database);
    if (isConsole()) {
      ConsoleClient.admit(connection, isOwnUser(), startup);
    } else if (entry == null) {
      connection.close(CloseReason.NO_SUCH_DATABASE.because(connection.database));
    } else if (proxy.pools().flags().isDisabled(entry.name())) {
      connection.close(
          CloseReason.LOGIN_REFUSED.saying("database \"" + entry.name() + "\" is disabled"));
    } else if (proxy.refuses(connection)) {
      connection.close(CloseReason.SHUTTING_DOWN.saying("pooler is shutting down"));
    } else if (SocketLimit.isFull()) {
      connection.close(CloseReason.OUT_OF_DESCRIPTORS);
    } else if (!connection.loop.memory.makeRoom()) {
      connection.close(
          CloseReason.OUT_OF_MEMORY.saying("no more connections allowed (out of memory)"));
    } else if (connection.countIn(entry, false)) {
      Pool pool =
          proxy.pools().enter(entry, requireNonNullElse(entry.forcedUser(), connection.user));
      if (pool == null) {
        connection.close(TOO_MANY_POOLS);
        return;
      }
      if (pool.key().user().equals(connection.user)) {
        PoolServers.of(pool).credentials.learn(secret);
      }
      LoginParametersPhase next = new LoginParametersPhase(connection, config, pool, startup);
      connection.enter(next);
      next.begin();
    }
  }

  @Override
  public void end(CloseCause why) {
    queued = ClientLogin::abandoned;
    if (lookup != null) {
      lookup.abandon();
    }
  }

  @Override
  public String application() {
    return startup.application();
  }
}
