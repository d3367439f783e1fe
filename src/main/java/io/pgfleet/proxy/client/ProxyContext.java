package io.pgfleet.proxy.client;

import io.netty.util.concurrent.DefaultThreadFactory;
import io.pgfleet.auth.CommandOutputs;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.server.CatalogWatches;
import io.pgfleet.proxy.server.DisconnectCounters;
import io.pgfleet.proxy.server.LivenessOptions;
import io.pgfleet.proxy.server.LoadedConfig;
import io.pgfleet.proxy.server.ServerContext;
import io.pgfleet.proxy.server.ServerLoop;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;

/** What the connections of all loops share. Any thread may use it. */
public final class ProxyContext implements ServerContext {
  /** Logins that may wait for a worker; past that they are refused. */
  private static final int MAX_QUEUED_WORK = 10_000;

  private static final int LDAP_THREADS = 16;

  public final AtomicLong serial = new AtomicLong();
  public final LongAdder consoleQueries = new LongAdder();
  private final LivenessOptions liveness = new LivenessOptions();
  final ProxyHost host;
  private final LongSupplier clock;
  private final CatalogWatches catalogs;
  private final CommandOutputs passwords = new CommandOutputs();
  public final List<ClientLoop> loops;
  public final Executor derivation;

  /**
   * Derives keys for logins to servers. It is separate from the clients' workers, so that a storm
   * of logins cannot keep a pool from connecting.
   */
  private final Executor serverDerivation = workers("server-login", 1);

  public final Executor directory = workers("ldap", LDAP_THREADS);

  private final Cancels cancels;
  private final ClientLimits clientLimits = new ClientLimits();
  private final SessionStateUsage stateUsage = new SessionStateUsage();
  private final DisconnectCounters disconnectCounters = new DisconnectCounters();
  private volatile LoadedConfig loaded;

  private volatile boolean closing;
  private volatile long lastWelcomeId = Long.MAX_VALUE;

  public ProxyContext(
      LoadedConfig loaded, int loopCount, int tag, ProxyHost host, LongSupplier clock) {
    this.host = host;
    this.clock = clock;
    catalogs = new CatalogWatches(clock, host::catalogChanged);
    this.loaded = loaded;
    loops = IntStream.range(0, loopCount).mapToObj(index -> new ClientLoop(this, index)).toList();
    cancels = new Cancels(this, tag);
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
            new LinkedBlockingQueue<>(MAX_QUEUED_WORK),
            new DefaultThreadFactory(name, true));
    pool.allowCoreThreadTimeOut(true);
    return pool;
  }

  @Override
  public LoadedConfig setup() {
    return loaded;
  }

  @Override
  public long nanoTime() {
    return clock.getAsLong();
  }

  @Override
  public long nextConnectionId() {
    return serial.incrementAndGet();
  }

  @Override
  public ServerLoop loop(int index) {
    return loops.get(index);
  }

  @Override
  public CatalogWatches catalogs() {
    return catalogs;
  }

  @Override
  public LivenessOptions liveness() {
    return liveness;
  }

  @Override
  public CommandOutputs passwords() {
    return passwords;
  }

  @Override
  public Executor serverDerivation() {
    return serverDerivation;
  }

  public void configure(LoadedConfig next) {
    loaded = next;
    loops.forEach(loop -> loop.execute(loop::reconfigured));
  }

  public Cancels cancels() {
    return cancels;
  }

  public ClientLimits clientLimits() {
    return clientLimits;
  }

  public SessionStateUsage stateUsage() {
    return stateUsage;
  }

  @Override
  public DisconnectCounters disconnectCounters() {
    return disconnectCounters;
  }

  public Pools pools() {
    return host.pools();
  }

  public void refuseLogins() {
    closing = true;
  }

  public void refuseNewConnections() {
    lastWelcomeId = Math.min(lastWelcomeId, serial.get());
  }

  /**
   * Whether a new client must be refused. The TCP ports close by themselves, but the Unix socket
   * stays open for the console.
   */
  public boolean refuses(ClientConnection connection) {
    return closing || (connection.remote() == null && connection.id > lastWelcomeId);
  }
}
