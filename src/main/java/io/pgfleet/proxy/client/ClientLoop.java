package io.pgfleet.proxy.client;

import static java.util.Objects.requireNonNull;

import io.netty.channel.EventLoop;
import io.pgfleet.endpoint.Address;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.net.SocketLimit;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.protocol.ShapeScanner;
import io.pgfleet.proxy.server.Connector;
import io.pgfleet.proxy.server.ServerContext;
import io.pgfleet.proxy.server.ServerLoop;
import io.pgfleet.proxy.server.SocketView;
import io.pgfleet.stats.ApplicationTable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** One event loop's client connections. It belongs to a listener verticle. */
public final class ClientLoop implements ServerLoop {
  /** Connections that may be logging in on one loop; past that the oldest is closed. */
  private static final int MAX_LOGGING_IN = 4096;

  private static final int FEW_LOGGING_IN = 8;

  public final ProxyContext proxy;
  public final int index;
  public final Set<ClientConnection> connections = new HashSet<>();
  public final Set<ClientConnection> loggingIn = new LinkedHashSet<>();
  public final ShapeScanner shapes = new ShapeScanner();
  public final ApplicationTable applications = new ApplicationTable();
  final ReadWatch readWatch = new ReadWatch(this);
  final StandbyGate standbyGate = new StandbyGate(this);
  public final MemoryRelief memory = new MemoryRelief(this);
  final NotificationQueue notifications = new NotificationQueue(this);

  private volatile @Nullable Connector connector;
  private volatile @Nullable EventLoop eventLoop;

  ClientLoop(ProxyContext proxy, int index) {
    this.proxy = proxy;
    this.index = index;
  }

  public void start(EventLoop own, Connector sockets) {
    eventLoop = own;
    connector = sockets;
  }

  @Override
  public ServerContext context() {
    return proxy;
  }

  @Override
  public void relieveMemory() {
    memory.relieve();
  }

  /** Takes a new client, whose connection begins in the phase that the function makes. */
  public void accept(BufferedSocket accepted, Function<ClientConnection, ClientPhase> firstPhase) {
    if (loggingIn.size() >= MAX_LOGGING_IN) {
      loggingIn
          .iterator()
          .next()
          .close(CloseReason.LIMIT_REACHED.saying("too many connections are logging in"));
    } else if (SocketLimit.isShortOfSockets()) {
      // Those that are slowest to log in make way, so that silent ones cannot lock the rest out.
      loggingIn.stream()
          .limit(Math.min(2, Math.max(0, loggingIn.size() - FEW_LOGGING_IN)))
          .toList()
          .forEach(slow -> slow.close(CloseReason.OUT_OF_DESCRIPTORS.closeCause()));
    }
    ClientConnection connection = new ClientConnection(this, accepted);
    connections.add(connection);
    loggingIn.add(connection);
    connection.enter(firstPhase.apply(connection));
    if (SocketLimit.isOutOfSockets()) {
      connection.close(CloseReason.OUT_OF_DESCRIPTORS);
    }
  }

  @Override
  public void connect(
      Address address, Consumer<BufferedSocket> connected, Consumer<Throwable> failed) {
    requireNonNull(connector).connect(address, connected, failed);
  }

  /** Acts on the timeouts that have passed, and on a shortage of memory. */
  public void sweep() {
    long now = nanoTime();
    Timeouts.Cache timeouts = new Timeouts.Cache(proxy.config());
    List<Runnable> due = new ArrayList<>(0);
    for (ClientConnection connection : connections) {
      Runnable action = connection.phase().overdue(timeouts, now);
      if (action != null) {
        due.add(action);
      }
    }
    due.forEach(Runnable::run);
    memory.tick();
  }

  void reconfigured() {
    List.copyOf(connections).forEach(connection -> connection.phase().reconfigured());
  }

  public ClientCounts counts() {
    long logins =
        connections.stream().filter(connection -> connection.phase().isLoggingIn()).count();
    return new ClientCounts(connections.size(), (int) logins);
  }

  public List<SocketView> views() {
    return connections.stream().map(connection -> connection.phase().view()).toList();
  }

  public List<Long> disconnect(Predicate<SocketView> which, CloseCause why) {
    return close(connection -> which.test(connection.phase().view()), why);
  }

  public List<Long> disconnectApplication(String name, CloseCause why) {
    return close(
        connection ->
            connection.phase() instanceof PooledClient client
                && (client.usage.application().name().equals(name)
                    || client.view().application().equals(name)),
        why);
  }

  /**
   * Closes the loop's clients. Those without a server go first, so that none of them takes the
   * server that another releases.
   */
  private List<Long> close(Predicate<ClientConnection> which, CloseCause why) {
    List<ClientConnection> chosen = connections.stream().filter(which).toList();
    chosen.stream()
        .filter(connection -> connection.phase().view().link() == 0)
        .toList()
        .forEach(connection -> connection.close(why));
    chosen.forEach(connection -> connection.close(why));
    return chosen.stream().map(connection -> connection.id).toList();
  }

  /** Closes some clients for a drain. Clients that are already leaving count first. */
  public void retire(AtomicInteger left, CloseCause why) {
    List<PooledClient> clients =
        clients(database -> true).stream()
            .sorted(Comparator.comparing(client -> !client.link.isChosenToClose()))
            .toList();
    for (int i = 0; i < clients.size() && left.getAndDecrement() > 0; i++) {
      clients.get(i).retire(why);
    }
  }

  public List<PooledClient> clients(Predicate<String> databases) {
    return connections.stream()
        .filter(
            connection ->
                connection.phase() instanceof PooledClient && databases.test(connection.database))
        .map(connection -> (PooledClient) connection.phase())
        .toList();
  }

  @Override
  public EventLoop eventLoop() {
    return requireNonNull(eventLoop);
  }

  @Override
  public java.util.concurrent.Future<?> after(Duration time, Runnable task) {
    return time.isZero()
        ? new CompletableFuture<Void>()
        : eventLoop().schedule(task, time.toNanos(), TimeUnit.NANOSECONDS);
  }

  @Override
  public void execute(Runnable task) {
    eventLoop().execute(task);
  }

  public void schedule(Runnable task, long nanos) {
    eventLoop().schedule(task, nanos, TimeUnit.NANOSECONDS);
  }
}
