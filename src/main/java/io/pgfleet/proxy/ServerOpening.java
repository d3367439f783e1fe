package io.pgfleet.proxy;

import static java.util.Objects.requireNonNull;

import io.pgfleet.auth.Responder;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.Slot;
import io.pgfleet.session.ServerParameters;
import io.pgfleet.tls.Handshake;
import io.pgfleet.wire.Report;
import java.net.InetSocketAddress;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Takes a new server connection from nothing to logged in, within {@code server_connect_timeout}.
 */
final class ServerOpening implements ServerLogin.Outcome {
  /** What a server, or a proxy before it, says to a startup parameter that it does not have. */
  private static final Set<String> UNKNOWN_PARAMETER =
      Set.of("42704", "22023", Report.PROTOCOL_VIOLATION);

  private final Server server;
  private final Slot.Order order;
  private final Listener listener;
  private final Upstream upstream;
  private final @Nullable Greeting replica;
  private final java.util.concurrent.Future<?> timeout;
  private Consumer<String> abort = reason -> {};
  private @Nullable Duplex duplex;
  private ServerParameters parameters;
  private boolean watchful;

  ServerOpening(Server server, Slot.Order order, Listener listener, boolean budgeted) {
    this.server = server;
    this.order = order;
    this.listener = listener;
    upstream = Upstream.of(order.lane().pool());
    replica = order.owner() instanceof Client client ? client.greeting() : null;
    watchful = budgeted && !upstream.refusesKeepalives;
    parameters = new ServerParameters(order.rules().config());
    timeout =
        listener.after(
            listener.proxy.config().get(Settings.SERVER_CONNECT_TIMEOUT),
            () -> abort("connect timeout"));
  }

  void start() {
    duplex = null;
    Dial dial =
        new Dial(
            listener,
            order.address(),
            listener.proxy.setup().serverTls(),
            this::logIn,
            reason ->
                loginFailed(
                    Report.fatal(reason),
                    Stream.of("connect", "server conn", Journal.OUT_OF_MEMORY)
                        .noneMatch(reason::startsWith)));
    abort = dial::broke;
    dial.start();
  }

  void abort(String reason) {
    abort.accept(reason);
  }

  private void logIn(Duplex socket) {
    duplex = socket;
    Setup setup = listener.proxy.setup();
    InetSocketAddress local = socket.local();
    if (setup.config().get(Settings.LOG_CONNECTIONS)) {
      Journal.LOG.info(
          "{} new connection to server{}",
          server.label(),
          local == null ? "" : " (from " + Journal.address(local) + ")");
      if (socket.handshake() != null) {
        Journal.LOG.info("{} SSL established: {}", server.label(), SocketView.tls(socket));
      }
    }
    Handshake handshake = socket.handshake();
    String user = order.lane().pool().key().user();
    Responder responder =
        new Responder(
            user,
            upstream.secret(order.rules(), setup.access()),
            handshake == null ? null : handshake.peerCertificate());
    parameters = new ServerParameters(order.rules().config());
    ServerLogin login = new ServerLogin(listener, socket, responder, parameters, this);
    abort = reason -> login.fail(Report.fatal(reason), false);
    login.start(ServerLogin.startup(order.rules().database(), user, replica, watchful));
  }

  @Override
  public void loggedIn(byte[] key) {
    timeout.cancel(false);
    server.loggedIn(requireNonNull(duplex), parameters, key);
  }

  @Override
  public void loginFailed(Report report, boolean refused) {
    if (watchful
        && refused
        && UNKNOWN_PARAMETER.contains(report.code())
        && report.message().matches(".*(tcp_keepalives|client_connection_check).*")) {
      watchful = false;
      upstream.refusesKeepalives = true;
      requireNonNull(duplex).close();
      start();
      return;
    }
    timeout.cancel(false);
    server.loginFailed(duplex, report, refused);
  }
}
