package io.pgfleet.proxy.server;

import static java.util.Objects.requireNonNull;

import io.pgfleet.auth.PasswordAttempts;
import io.pgfleet.auth.Responder;
import io.pgfleet.common.Causes;
import io.pgfleet.config.Settings;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Closure;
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
  private static final long LEAST_RETRY_NANOS = TimeUnit.SECONDS.toNanos(1);

  private final ServerConnection server;
  private final Slot.Order order;
  private final ServerLoop loop;
  private final ServerFactory servers;
  private final @Nullable StartupParameters replica;
  private final PasswordAttempts passwords;
  private java.util.concurrent.Future<?> timeout;
  private @Nullable Responder responder;
  private boolean over;
  private Consumer<Closure> abort = reason -> {};
  private @Nullable BufferedSocket socket;
  private ServerParameters parameters;
  private Map<String, String> liveness;
  private boolean askedForLess;

  ServerOpening(ServerConnection server, Slot.Order order, ServerLoop loop, boolean budgeted) {
    this.server = server;
    this.order = order;
    this.loop = loop;
    servers = ServerFactory.of(order.lane().pool());
    replica = order.owner() instanceof ReplicationClient owner ? owner.startup() : null;
    liveness = budgeted ? loop.context().liveness().of(order.address()) : Map.of();
    parameters = new ServerParameters(order.rules().config());
    passwords = servers.passwords(order.lane().pool(), order.rules(), order.address());
    timeout = startTimeout();
  }

  private java.util.concurrent.Future<?> startTimeout() {
    return loop.after(
        loop.context().config().get(Settings.SERVER_CONNECT_TIMEOUT),
        () -> abort(CloseReason.CONNECT_TIMEOUT.closure()));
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
    responder = null;
    ServerConnector connector =
        new ServerConnector(
            loop,
            order.address(),
            server.tls,
            this::logIn,
            why -> loginFailed(why, why.reason() == CloseReason.TLS_ERROR));
    abort = connector::broke;
    connector.start();
  }

  void abort(Closure reason) {
    abort.accept(reason);
  }

  private void logIn(BufferedSocket opened) {
    socket = opened;
    Setup setup = loop.context().setup();
    InetSocketAddress local = opened.local();
    if (setup.config().get(Settings.LOG_CONNECTIONS)) {
      ConnectionLog.LOG.info(
          "{} new connection to server{}",
          server.label(),
          local == null ? "" : " (from " + ConnectionLog.address(local) + ")");
      if (opened.handshake() != null) {
        ConnectionLog.LOG.info("{} SSL established: {}", server.label(), SocketViews.tls(opened));
      }
    }
    Handshake handshake = opened.handshake();
    String user = order.lane().pool().key().user();
    responder =
        new Responder(
            user, passwords.secret(), handshake == null ? null : handshake.peerCertificate());
    parameters = new ServerParameters(order.rules().config());
    ServerLogin login = new ServerLogin(loop, opened, responder, parameters, this);
    abort = reason -> login.fail(reason, false);
    login.start(ServerLogin.startup(order.rules().database(), user, replica, liveness));
  }

  @Override
  public void loggedIn(byte[] key) {
    timeout.cancel(false);
    servers.passwordWait.accepted(order.address());
    if (askedForLess) {
      loop.context().liveness().accepted(order.address(), liveness);
    }
    if (liveness.containsKey(LivenessOptions.USER_TIMEOUT)) {
      requireNonNull(socket).guardWindow();
    }
    server.loggedIn(requireNonNull(socket), parameters, key);
  }

  @Override
  public void loginFailed(Closure why, boolean refused) {
    Map<String, String> next =
        why.reason() == CloseReason.SERVER_REFUSED && socket != null
            ? LivenessOptions.after(why.error(), liveness)
            : liveness;
    if (next.size() < liveness.size()) {
      liveness = next;
      askedForLess = true;
      requireNonNull(socket).close();
      connect();
    } else if (refused && responder != null && responder.blamesSecret(why.error().code())) {
      requireNonNull(socket).close();
      socket = null;
      whenKnown(passwords.next(), more -> tryNext(more, why));
    } else {
      fail(why, refused);
    }
  }

  private void tryNext(boolean more, Closure why) {
    if (more) {
      connect();
      return;
    }
    if (mayWait()) {
      ConnectionLog.LOG.warn("{} waiting for a new password: {}", server.label(), why.text());
    }
    timeout.cancel(false);
    long pause = loop.context().config().get(Settings.SERVER_LOGIN_RETRY).toNanos();
    awaitPassword(why, System.nanoTime() + Math.max(LEAST_RETRY_NANOS, pause));
  }

  private boolean mayWait() {
    return server.dueClosure() == null
        && servers.passwordWait.goesOn(order.address(), loop.context().config(), System.nanoTime());
  }

  private void awaitPassword(Closure why, long retryAt) {
    if (over || !mayWait()) {
      fail(why, true);
      return;
    }
    whenKnown(
        passwords.renew(),
        changed -> {
          if (changed || System.nanoTime() - retryAt >= 0) {
            timeout = startTimeout();
            start();
          } else {
            timeout = loop.after(LOOK_FOR_PASSWORD, () -> awaitPassword(why, retryAt));
          }
        });
  }

  private void fail(Closure why, boolean refused) {
    if (!over) {
      over = true;
      timeout.cancel(false);
      server.loginFailed(socket, why, refused);
    }
  }
}
