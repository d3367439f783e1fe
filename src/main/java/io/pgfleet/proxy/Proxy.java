package io.pgfleet.proxy;

import io.pgfleet.auth.PasswordAttempts;
import io.pgfleet.auth.PasswordCommand;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.HealthConnection;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.ConnectionFactory;
import io.pgfleet.pool.Pool;
import io.pgfleet.proxy.client.Activity;
import io.pgfleet.proxy.client.ClientCounts;
import io.pgfleet.proxy.client.ClientLoop;
import io.pgfleet.proxy.client.PooledClient;
import io.pgfleet.proxy.client.ProxyContext;
import io.pgfleet.proxy.client.ProxyHost;
import io.pgfleet.proxy.server.LoadedConfig;
import io.pgfleet.proxy.server.PoolServers;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.proxy.server.SocketView;
import io.pgfleet.stats.ApplicationTotals;
import io.pgfleet.stats.Counters;
import io.pgfleet.stats.QueryId;
import io.pgfleet.stats.QueryTotals;
import io.pgfleet.stats.Stat;
import io.pgfleet.stats.Totals;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The node's client and server connections, for the packages above. Any thread may use it. */
public final class Proxy extends ProxyContext {

  private final List<Listener> listeners;

  /** The tag is the process's random number, which cancel keys carry a part of. */
  public Proxy(LoadedConfig loaded, int threads, int tag, ProxyHost host) {
    super(loaded, threads, tag, host, System::nanoTime);
    listeners = loops.stream().map(Listener::new).toList();
  }

  /** The verticles, one for each event loop. */
  public List<Listener> listeners() {
    return listeners;
  }

  public ConnectionFactory connectionFactory(Pool.Key key) {
    return new PoolServers(this, key);
  }

  public HealthConnection.Login healthLogin() {
    LoadedConfig loaded = loaded();
    String user = loaded.config().healthUser();
    return new HealthConnection.Login(loaded.config(), user, loaded.access().secret(user));
  }

  /** The secrets for one login of a health connection. */
  public PasswordAttempts healthPasswords(Address address) {
    Config config = config();
    String user = config.healthUser();
    return new PasswordAttempts(
            () -> loaded().access().secret(user), () -> loaded().access().replaced(null, user))
        .withCommand(
            passwords,
            PasswordCommand.of(
                config,
                address.host(),
                address.port(),
                user,
                config.get(Settings.HEALTH_CHECK_DBNAME)),
            config);
  }

  /** The console's own traffic, in which each command is a query and a transaction. */
  public Totals consoleTotals() {
    Counters counters = new Counters();
    counters.add(Stat.QUERIES, consoleQueries.sum());
    counters.add(Stat.TRANSACTIONS, consoleQueries.sum());
    return counters.snapshot();
  }

  /** The age of a pool's oldest running transaction. For the control loop. */
  public long longestTransaction(Pool pool) {
    long now = nanoTime();
    return serversOf(pool).mapToLong(server -> server.transactionNanos(now)).max().orElse(0);
  }

  /** Whether a client that would get in has connected a moment ago, and is not in yet. */
  public CompletableFuture<Boolean> hasArrivals() {
    return onEveryLoop(loop -> List.of(DrainPass.hasArrivals(loop)))
        .thenApply(loops -> loops.contains(true));
  }

  /**
   * Has all but so many clients closed, the longest idle first, and each when it is least likely to
   * notice. One that is always busy goes after {@code patience}. To be called again until they have
   * gone.
   */
  public CompletableFuture<Void> retireAllBut(int kept, Duration patience, CloseCause why) {
    DrainPass pass = new DrainPass(why, patience);
    return onEveryLoop(pass::survey).thenAccept(all -> pass.choose(all, kept));
  }

  /** Every client, asked of its own loop. */
  public CompletableFuture<List<SocketView>> clients() {
    return onEveryLoop(ClientLoop::views);
  }

  /** Counts what {@link #clients} lists, without making a view of each. */
  public CompletableFuture<ClientCounts> clientCounts() {
    return onEveryLoop(loop -> List.of(loop.counts()))
        .thenApply(loops -> loops.stream().reduce(ClientCounts.NONE, ClientCounts::plus));
  }

  /** The server connections that clients hold. */
  public CompletableFuture<List<Activity>> activity() {
    return onEveryLoop(Workload::activity);
  }

  /** A pool's connections that still work for a client that has left. For the control loop. */
  public List<Activity> abandoned(Pool pool) {
    long now = nanoTime();
    return serversOf(pool)
        .filter(ServerConnection::isFinishing)
        .map(server -> Workload.abandoned(server, now))
        .toList();
  }

  /** An application has a row from each loop that has served it. */
  public CompletableFuture<List<ApplicationTotals>> applications() {
    return onEveryLoop(Workload::applications);
  }

  /** A shape has a row from each loop that has run it. */
  public CompletableFuture<List<Supplier<QueryTotals>>> queries() {
    return onEveryLoop(loop -> loop.shapes.table.snapshot());
  }

  /** Applies limits that have just changed to the requests that are running or queued. */
  public CompletableFuture<?> applyQueryLimits() {
    return onEveryClient(PooledClient::countAgainstLimits)
        .thenCompose(counted -> onEveryClient(PooledClient::refuseIfPastLimit));
  }

  private CompletableFuture<?> onEveryClient(Consumer<PooledClient> action) {
    return onEveryLoop(
        loop -> {
          loop.clients(database -> true)
              .forEach(client -> client.connection().attempt(() -> action.accept(client)));
          return List.of();
        });
  }

  /** Cancels the running executions of a statement, and gives their number. */
  public CompletableFuture<Integer> cancelQuery(QueryId id) {
    AtomicInteger cancelled = new AtomicInteger();
    return onEveryClient(client -> cancelled.addAndGet(client.cancelIfRunning(id) ? 1 : 0))
        .thenApply(done -> cancelled.get());
  }

  /** Counts a pool's connections whose client is idle in a transaction. For the control loop. */
  public int idleInTransaction(Pool pool) {
    long now = nanoTime();
    return (int) serversOf(pool).filter(server -> server.isIdleInTransaction(now)).count();
  }

  /** A pool's server connections. For the control loop, which sees them a moment late at worst. */
  public List<SocketView> servers(Pool pool) {
    return serversOf(pool).map(ServerConnection::view).toList();
  }

  public long cancelsInFlight(Pool pool) {
    return serversOf(pool).mapToLong(server -> server.cancels.inFlight()).sum();
  }

  private static Stream<ServerConnection> serversOf(Pool pool) {
    return pool.slots().stream().map(ServerConnection.class::cast);
  }

  /** The clients of some databases that are in a transaction. */
  public CompletableFuture<List<SocketView>> working(Predicate<String> databases) {
    return onEveryLoop(
        loop ->
            loop.clients(databases).stream()
                .filter(PooledClient::isWorking)
                .map(PooledClient::view)
                .toList());
  }

  /** Whether a server still runs work of a client that has left. It is for the control loop. */
  public boolean isFinishingFor(Predicate<String> databases) {
    return pools().all().stream()
        .filter(pool -> databases.test(pool.key().database()))
        .flatMap(Proxy::serversOf)
        .anyMatch(ServerConnection::isFinishing);
  }

  /** Has their clients go on after a hold. */
  public void resume(Predicate<String> databases) {
    loops.forEach(
        loop -> loop.execute(() -> loop.clients(databases).forEach(client -> client.resume())));
  }

  /** Has this many clients closed, each when it is next between transactions. */
  public void retire(int count, CloseCause why) {
    AtomicInteger left = new AtomicInteger(count);
    loops.forEach(loop -> loop.execute(() -> loop.retire(left, why)));
  }

  /** Disconnects the clients that match, and gives their ids. */
  public CompletableFuture<List<Long>> disconnect(Predicate<SocketView> which, CloseCause why) {
    return onEveryLoop(loop -> loop.disconnect(which, why));
  }

  /** The name may be with what {@code application_name_add_host} adds, or without. */
  public CompletableFuture<List<Long>> disconnectApplication(String name, CloseCause why) {
    return onEveryLoop(loop -> loop.disconnectApplication(name, why));
  }

  private <T> CompletableFuture<List<T>> onEveryLoop(Function<ClientLoop, List<T>> task) {
    return loops.stream()
        .map(loop -> CompletableFuture.supplyAsync(() -> task.apply(loop), loop))
        .reduce(
            CompletableFuture.completedFuture(List.of()),
            (some, more) ->
                some.thenCombine(
                    more,
                    (first, second) -> Stream.concat(first.stream(), second.stream()).toList()));
  }
}
