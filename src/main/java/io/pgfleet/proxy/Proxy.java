package io.pgfleet.proxy;

import static java.util.Objects.requireNonNull;

import io.netty.util.concurrent.DefaultThreadFactory;
import io.pgfleet.config.Config;
import io.pgfleet.pool.Dialer;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Pools;
import io.pgfleet.pool.internal.Closure;
import io.pgfleet.stats.Counters;
import io.pgfleet.stats.Stat;
import io.pgfleet.stats.Totals;
import io.pgfleet.wire.Report;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What a node's listeners share, and the way in for the packages above. Any thread may use it. */
public final class Proxy {
  /** Logins that may wait for a worker; past that they are refused. */
  private static final int MOST_QUEUED_WORK = 10_000;

  private static final int LDAP_THREADS = 16;

  final AtomicLong serial = new AtomicLong();
  final LongAdder consoleQueries = new LongAdder();
  final Cancels cancels;
  final Executor derivation;

  /** Apart from the clients', so that a storm of logins cannot keep a pool from connecting. */
  final Executor serverDerivation = workers("server-login", 1);

  final Executor directory = workers("ldap", LDAP_THREADS);

  private final List<Listener> listeners;
  private final Headcount headcount = new Headcount();
  private final Hazards hazards = new Hazards();
  private final Incidents incidents = new Incidents();
  private volatile Setup setup;
  private volatile @Nullable Pools pools;
  private volatile @Nullable Desk desk;
  private volatile boolean closing;

  /** The tag is the process's random number, which cancel keys carry a part of. */
  public Proxy(Setup setup, int loops, int tag) {
    this.setup = setup;
    listeners = IntStream.range(0, loops).mapToObj(index -> new Listener(this, index)).toList();
    cancels = new Cancels(this, tag);
    // Half of the cores at most, so that a storm of logins leaves the rest to queries.
    derivation = workers("login", Math.max(1, loops / 2));
  }

  private static Executor workers(String name, int threads) {
    ThreadPoolExecutor pool =
        new ThreadPoolExecutor(
            threads,
            threads,
            30,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(MOST_QUEUED_WORK),
            new DefaultThreadFactory(name, true));
    pool.allowCoreThreadTimeOut(true);
    return pool;
  }

  /** Completes the wiring; the pools and the console both need this object first. */
  public void serve(Pools nodePools, Desk console) {
    pools = nodePools;
    desk = console;
  }

  /** The verticles, one for each event loop. */
  public List<Listener> listeners() {
    return listeners;
  }

  public Dialer dialer(Pool.Key key) {
    return new Upstream(this, key);
  }

  public Setup setup() {
    return setup;
  }

  public Config config() {
    return setup.config();
  }

  public void configure(Setup next) {
    setup = next;
    listeners.forEach(listener -> listener.execute(listener::reconfigured));
  }

  public Headcount headcount() {
    return headcount;
  }

  public Hazards hazards() {
    return hazards;
  }

  /** The console's own traffic, in which each command is a query and a transaction. */
  public Totals consoleTotals() {
    Counters counters = new Counters();
    counters.add(Stat.QUERIES, consoleQueries.sum());
    counters.add(Stat.TRANSACTIONS, consoleQueries.sum());
    return counters.snapshot();
  }

  public Incidents incidents() {
    return incidents;
  }

  /** The age of a pool's oldest running transaction. For the control loop. */
  public long longestTransaction(Pool pool) {
    long now = System.nanoTime();
    return pool.slots().stream()
        .mapToLong(slot -> ((Server) slot).transactionNanos(now))
        .max()
        .orElse(0);
  }

  public Cancels cancels() {
    return cancels;
  }

  /** From now on, only the console takes new clients. */
  public void refuseLogins() {
    closing = true;
  }

  /** Every client, asked of its own loop. */
  public CompletableFuture<List<SocketView>> clients() {
    return onEveryLoop(Listener::views);
  }

  /** A pool's server connections. For the control loop, which sees them a moment late at worst. */
  public List<SocketView> servers(Pool pool) {
    return pool.slots().stream().map(slot -> ((Server) slot).view()).toList();
  }

  public long cancelsInFlight(Pool pool) {
    return pool.slots().stream().mapToLong(slot -> ((Server) slot).cancelsInFlight()).sum();
  }

  /** The clients of some databases that are in a transaction. */
  public CompletableFuture<List<SocketView>> working(Predicate<String> databases) {
    return onEveryLoop(
        listener ->
            listener.clients(databases).stream()
                .filter(Client::isWorking)
                .map(Client::view)
                .toList());
  }

  /**
   * Whether a server of theirs still runs what a client sent before it left. For the control loop.
   */
  public boolean isFinishingFor(Predicate<String> databases) {
    return pools().all().stream()
        .filter(pool -> databases.test(pool.key().database()))
        .flatMap(pool -> pool.slots().stream())
        .anyMatch(slot -> ((Server) slot).isFinishing());
  }

  /** Has their clients go on after a hold. */
  public void resume(Predicate<String> databases) {
    listeners.forEach(
        listener ->
            listener.execute(
                () ->
                    listener
                        .clients(databases)
                        .forEach(client -> client.resume(System.nanoTime()))));
  }

  /** Has this many clients closed, each when it is next between transactions. */
  public void retire(int count, Report why) {
    AtomicInteger left = new AtomicInteger(count);
    listeners.forEach(listener -> listener.execute(() -> listener.retire(left, why)));
  }

  public void retire(int count, Closure why) {
    retire(count, why.error());
  }

  public CompletableFuture<List<Long>> disconnect(Predicate<SocketView> which, Closure why) {
    return disconnect(which, why.error());
  }

  /** Disconnects the clients that match, and gives their ids. */
  public CompletableFuture<List<Long>> disconnect(Predicate<SocketView> which, Report why) {
    return onEveryLoop(listener -> listener.disconnect(which, why));
  }

  private <T> CompletableFuture<List<T>> onEveryLoop(Function<Listener, List<T>> task) {
    return listeners.stream()
        .map(listener -> CompletableFuture.supplyAsync(() -> task.apply(listener), listener))
        .reduce(
            CompletableFuture.completedFuture(List.of()),
            (some, more) ->
                some.thenCombine(
                    more,
                    (first, second) -> Stream.concat(first.stream(), second.stream()).toList()));
  }

  Pools pools() {
    return requireNonNull(pools);
  }

  Desk desk() {
    return requireNonNull(desk);
  }

  boolean isClosing() {
    return closing;
  }
}
