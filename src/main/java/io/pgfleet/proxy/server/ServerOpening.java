package io.pgfleet.proxy.server;

import static java.util.Objects.requireNonNull;

import io.pgfleet.auth.PasswordAttempts;
import io.pgfleet.auth.ServerAuthenticator;
import io.pgfleet.common.Causes;
import io.pgfleet.config.Settings;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Slot;
import io.pgfleet.tls.Handshake;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Takes a new server connection from nothing to logged in, within {@code server_connect_timeout}.
 * That time starts anew after a {@link PasswordWait}.
 */
final class ServerOpening implements ServerLogin.Outcome {
  private static final Duration LOOK_FOR_PASSWORD = Duration.ofMillis(100);
  private static final long MIN_RETRY_NANOS = TimeUnit.SECONDS.toNanos(1);

  private final ServerConnection server;
  private final Slot.OpenRequest request;
  private final ServerLoop loop;
  private final PoolServers servers;
  private final @Nullable StartupParameters replica;
  private final PasswordAttempts passwords;
  private java.util.concurrent.Future<?> timeout;
  private @Nullable ServerAuthenticator authenticator;
  private boolean over;
  private Consumer<CloseCause> abort = reason -> {};
  private @Nullable BufferedSocket socket;
  private ServerParameters parameters;
  private Map<String, String> liveness;
  private boolean askedForLess;

  ServerOpening(
      ServerConnection server, Slot.OpenRequest order, ServerLoop loop, boolean budgeted) {
    this.server = server;
    this.request = order;
    this.loop = loop;
    servers = PoolServers.of(order.lane().pool());
    replica = order.owner() instanceof ReplicationClient owner ? owner.startup() : null;
    liveness = budgeted ? loop.context().liveness.of(order.address()) : Map.of();
    parameters = new ServerParameters(order.settings().config(), order.settings().sessionState());
    passwords = servers.passwords(order.lane().pool(), order.settings(), order.address());
    timeout = startTimeout();
  }

  private java.util.concurrent.Future<?> startTimeout() {
    return loop.after(
        loop.context().config().get(Settings.SERVER_CONNECT_TIMEOUT),
        () -> abort(CloseReason.CONNECT_TIMEOUT.closeCause()));
  }

  void start() {
    whenKnown(passwords.first(), ready -> connect());
  }

  /** Goes on once a password is known, which may take a command. No socket is open meanwhile. */
  private void whenKnown(CompletableFuture<Boolean> password, Consumer<Boolean> then) {
    abort = reason -> fail(reason, false);

    password.whenCompleteAsync(
        (found, failure) -> {
          if (failure != null) {
            fail(CloseReason.SERVER_REFUSED.saying(Causes.root(failure)), true);
          } else if (!over) {
            then.accept(found);
          }
        },
        loop);
  }

  private void connect() {
    socket = null;
    authenticator = null;
    ServerConnector connector =
        new ServerConnector(
            loop,
            request.address(),
            server.tls,
            this::logIn,
            why -> loginFailed(why, why.reason() == CloseReason.TLS_ERROR));
    abort = connector::broke;
    connector.start();
  }

  void abort(CloseCause reason) {
    abort.accept(reason);
  }

  private void logIn(BufferedSocket opened) {
    socket = opened;
    LoadedConfig loaded = loop.context().loaded();
    InetSocketAddress local = opened.local();
    if (loaded.config().get(Settings.LOG_CONNECTIONS)) {
      ConnectionLog.LOG.info(
          "{} new connection to server{}",
          server.label(),
          local == null ? "" : " (from " + ConnectionLog.address(local) + ")");
      if (opened.handshake() != null) {
        ConnectionLog.LOG.info("{} SSL established: {}", server.label(), SocketView.tlsOf(opened));
      }
    }
    Handshake handshake = opened.handshake();
    String user = request.lane().pool().key().user();
    authenticator =
        new ServerAuthenticator(
            user, passwords.secret(), handshake == null ? null : handshake.peerCertificate());
    parameters =
        new ServerParameters(request.settings().config(), request.settings().sessionState());
    ServerLogin login = new ServerLogin(loop, opened, authenticator, parameters, this);
    abort = reason -> login.fail(reason, false);
    login.start(ServerLogin.startup(request.settings().database(), user, replica, liveness));
  }

  @Override
  public void loggedIn(byte[] key) {
    timeout.cancel(false);
    servers.passwordWait.accepted(request.address());
    if (askedForLess) {
      loop.context().liveness.accepted(request.address(), liveness);
    }
    if (liveness.containsKey(LivenessOptions.USER_TIMEOUT)) {
      requireNonNull(socket).guardWindow();
    }
    server.loggedIn(requireNonNull(socket), parameters, key);
  }

  @Override
  public void loginFailed(CloseCause why, boolean refused) {
    Map<String, String> next =
        why.reason() == CloseReason.SERVER_REFUSED && socket != null
            ? LivenessOptions.after(why.error(), liveness)
            : liveness;
    if (next.size() < liveness.size()) {
      liveness = next;
      askedForLess = true;
      requireNonNull(socket).close();
      connect();
    } else if (refused && authenticator != null && authenticator.blamesSecret(why.error().code())) {
      requireNonNull(socket).close();
      socket = null;
      whenKnown(passwords.next(), more -> tryNext(more, why));
    } else {
      fail(why, refused);
    }
  }

  private void tryNext(boolean more, CloseCause why) {
    if (more) {
      connect();
      return;
    }
    if (mayWait()) {
      ConnectionLog.LOG.warn("{} waiting for a new password: {}", server.label(), why.text());
    }
    timeout.cancel(false);
    long pause = loop.context().config().get(Settings.SERVER_LOGIN_RETRY).toNanos();
    awaitPassword(why, loop.nanoTime() + Math.max(MIN_RETRY_NANOS, pause));
  }

  private boolean mayWait() {
    return server.dueCloseCause() == null
        && servers.passwordWait.goesOn(request.address(), loop.context().config(), loop.nanoTime());
  }

  private void awaitPassword(CloseCause why, long retryAt) {
    if (over || !mayWait()) {
      fail(why, true);
      return;
    }
    whenKnown(
        passwords.renew(),
        changed -> {
          if (changed || loop.nanoTime() - retryAt >= 0) {
            timeout = startTimeout();
            start();
          } else {
            timeout = loop.after(LOOK_FOR_PASSWORD, () -> awaitPassword(why, retryAt));
          }
        });
  }

  private void fail(CloseCause why, boolean refused) {
    if (!over) {
      over = true;
      timeout.cancel(false);
      server.loginFailed(socket, why, refused);
    }
  }
}
