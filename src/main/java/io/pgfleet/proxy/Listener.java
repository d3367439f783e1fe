package io.pgfleet.proxy;

import static java.util.Objects.requireNonNull;

import io.netty.channel.EventLoop;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Address;
import io.pgfleet.pool.Pools;
import io.pgfleet.wire.Report;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import io.vertx.core.VerticleBase;
import io.vertx.core.net.NetClient;
import io.vertx.core.net.NetClientOptions;
import io.vertx.core.net.NetServer;
import io.vertx.core.net.NetServerOptions;
import io.vertx.core.net.NetSocket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The verticle of one event loop: it accepts clients, connects to servers, and keeps the time. */
public final class Listener extends VerticleBase implements Pools.Loop {
  /** Connections that may be logging in on one loop; past that the oldest is closed. */
  static final int MOST_LOGGING_IN = 4096;

  private static final int FEW_LOGGING_IN = 8;
  private static final long SWEEP_MILLIS = 200;

  final Proxy proxy;
  final int index;
  final Set<Guest> guests = new HashSet<>();
  final Set<Guest> loggingIn = new LinkedHashSet<>();
  final MemoryRelief memory = new MemoryRelief(this);
  final NotificationQueue notifications = new NotificationQueue(this);

  private final List<NetServer> tcpServers = new ArrayList<>();
  private volatile @Nullable EventLoop loop;

  /**
   * By {@code tcp_socket_buffer}. In a field, since Vert.x closes a client that nothing refers to.
   */
  private final Map<Integer, NetClient> dialers = new HashMap<>();

  Listener(Proxy proxy, int index) {
    this.proxy = proxy;
    this.index = index;
  }

  @Override
  public Future<?> start() {
    loop = Sockets.loopOf(context);

    vertx.setPeriodic(SWEEP_MILLIS, timer -> sweep());
    return Future.succeededFuture();
  }

  /** Takes a share of the clients of an address. */
  public Future<Void> listen(io.vertx.core.net.SocketAddress address) {
    Promise<Void> listening = Promise.promise();
    Config config = proxy.config();
    context.runOnContext(
        now -> {
          NetServerOptions options =
              new NetServerOptions()
                  .setAcceptBacklog(config.get(Settings.LISTEN_BACKLOG))
                  .setReusePort(address.isInetSocket() && config.get(Settings.SO_REUSEPORT));
          if (config.get(Settings.TCP_SOCKET_BUFFER) > 0) {
            options.setReceiveBufferSize(config.get(Settings.TCP_SOCKET_BUFFER));
          }
          NetServer server = vertx.createNetServer(options).connectHandler(this::accept);
          if (address.isInetSocket()) {
            tcpServers.add(server);
          }
          Future.<Void>succeededFuture()
              .compose(start -> server.listen(address))
              .<Void>mapEmpty()
              .onComplete(listening);
        });
    return listening.future();
  }

  /** Closes the TCP ports, and keeps the clients that came through them. */
  public void stopListening() {
    context.runOnContext(
        now -> {
          tcpServers.forEach(server -> server.shutdown(365, TimeUnit.DAYS));
          tcpServers.clear();
        });
  }

  private void accept(NetSocket socket) {
    if (loggingIn.size() >= MOST_LOGGING_IN) {
      loggingIn.iterator().next().dismiss("too many connections are logging in");
    } else if (Capacity.isShortOfSockets()) {
      // Those that are slowest to log in make way, so that silent ones cannot lock the rest out.
      loggingIn.stream()
          .limit(Math.min(2, Math.max(0, loggingIn.size() - FEW_LOGGING_IN)))
          .toList()
          .forEach(slow -> slow.dismiss(Capacity.NO_SOCKETS));
    }
    Guest guest = new Guest(this, Sockets.take(socket, proxy.config()));
    guests.add(guest);
    loggingIn.add(guest);
    guest.enter(new Reception(guest));
    if (Capacity.isOutOfSockets()) {
      guest.dismiss(Capacity.NO_SOCKETS);
    }
  }

  /** Connects, and calls back on this loop before anything can be read. */
  void connect(Address address, Consumer<Duplex> connected, Consumer<Throwable> failed) {
    context.runOnContext(
        now ->
            Future.<Void>succeededFuture()
                .compose(start -> dialer().connect(address.socket()))
                .onSuccess(socket -> connected.accept(Sockets.take(socket, proxy.config())))
                .onFailure(failed::accept));
  }

  /** A receive buffer that shrinks after the handshake stalls the stream, so it is set before. */
  private NetClient dialer() {
    return dialers.computeIfAbsent(
        proxy.config().get(Settings.TCP_SOCKET_BUFFER),
        bytes ->
            vertx.createNetClient(
                new NetClientOptions()
                    .setConnectTimeout(0)
                    .setReceiveBufferSize(bytes > 0 ? bytes : -1)));
  }

  private void sweep() {
    long now = System.nanoTime();
    Timeouts.Cache timeouts = new Timeouts.Cache(proxy.config());
    List<Runnable> due = new ArrayList<>(0);
    for (Guest guest : guests) {
      Runnable action = guest.phase().overdue(timeouts, now);
      if (action != null) {
        due.add(action);
      }
    }
    due.forEach(Runnable::run);
    memory.tick();
  }

  void reconfigured() {
    clients(database -> true).forEach(Client::reconfigured);
  }

  List<SocketView> views() {
    return guests.stream().map(guest -> guest.phase().view()).toList();
  }

  List<Long> disconnect(Predicate<SocketView> which, Report why) {
    List<Guest> chosen = guests.stream().filter(guest -> which.test(guest.phase().view())).toList();
    chosen.forEach(guest -> guest.dismiss(why.message(), why));
    return chosen.stream().map(guest -> guest.id).toList();
  }

  /** Those that are already on their way out count first. */
  void retire(AtomicInteger left, Report why) {
    List<Client> clients =
        clients(database -> true).stream()
            .sorted(Comparator.comparing(client -> !client.isRetiring()))
            .toList();
    for (int i = 0; i < clients.size() && left.getAndDecrement() > 0; i++) {
      clients.get(i).retire(why);
    }
  }

  List<Client> clients(Predicate<String> databases) {
    return guests.stream()
        .filter(guest -> guest.phase() instanceof Client && databases.test(guest.database))
        .map(guest -> (Client) guest.phase())
        .toList();
  }

  EventLoop loop() {
    return requireNonNull(loop);
  }

  /** Runs a task on this loop after a time, unless the time is zero, which is never. */
  java.util.concurrent.Future<?> after(Duration time, Runnable task) {
    return time.isZero()
        ? new CompletableFuture<Void>()
        : loop().schedule(task, time.toNanos(), TimeUnit.NANOSECONDS);
  }

  @Override
  public void execute(Runnable task) {
    loop().execute(task);
  }

  @Override
  public void schedule(Runnable task, long nanos) {
    loop().schedule(task, nanos, TimeUnit.NANOSECONDS);
  }
}
