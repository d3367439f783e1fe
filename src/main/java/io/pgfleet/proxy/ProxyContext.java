package io.pgfleet.proxy;

import static java.util.Objects.requireNonNull;

import io.netty.util.concurrent.DefaultThreadFactory;
import io.pgfleet.config.Config;
import io.pgfleet.pool.Pools;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** What the connections of all loops share. Any thread may use it. */
final class ProxyContext {
  /** Logins that may wait for a worker; past that they are refused. */
  private static final int MOST_QUEUED_WORK = 10_000;

  private static final int LDAP_THREADS = 16;

  final AtomicLong serial = new AtomicLong();
  final LongAdder consoleQueries = new LongAdder();
  final List<ClientLoop> loops;
  final Executor derivation;

  /** Apart from the clients', so that a storm of logins cannot keep a pool from connecting. */
  final Executor serverDerivation = workers("server-login", 1);

  final Executor directory = workers("ldap", LDAP_THREADS);

  private final Cancels cancels;
  private final Headcount headcount = new Headcount();
  private final Hazards hazards = new Hazards();
  private final Incidents incidents = new Incidents();
  private volatile Setup setup;
  private volatile @Nullable Pools pools;
  private volatile @Nullable Desk desk;
  private volatile boolean closing;

  ProxyContext(Setup setup, int loopCount, Function<ProxyContext, Cancels> cancels) {
    this.setup = setup;
    loops = IntStream.range(0, loopCount).mapToObj(index -> new ClientLoop(this, index)).toList();
    this.cancels = cancels.apply(this);
    // Half of the cores at most, so that a storm of logins leaves the rest to queries.
    derivation = workers("login", Math.max(1, loopCount / 2));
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

  void serve(Pools nodePools, Desk console) {
    pools = nodePools;
    desk = console;
  }

  Setup setup() {
    return setup;
  }

  Config config() {
    return setup.config();
  }

  void configure(Setup next) {
    setup = next;
    loops.forEach(loop -> loop.execute(loop::reconfigured));
  }

  Cancels cancels() {
    return cancels;
  }

  Headcount headcount() {
    return headcount;
  }

  Hazards hazards() {
    return hazards;
  }

  Incidents incidents() {
    return incidents;
  }

  Pools pools() {
    return requireNonNull(pools);
  }

  Desk desk() {
    return requireNonNull(desk);
  }

  void refuseLogins() {
    closing = true;
  }

  boolean isClosing() {
    return closing;
  }
}
