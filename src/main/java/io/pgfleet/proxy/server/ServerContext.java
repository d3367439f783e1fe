package io.pgfleet.proxy.server;

import io.netty.util.concurrent.DefaultThreadFactory;
import io.pgfleet.auth.CommandOutputs;
import io.pgfleet.config.Config;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.LongSupplier;

/** What the server connections of all event loops share. Any thread may use it. */
public abstract class ServerContext {
  /** Logins that may wait for a worker; past that they are refused. */
  private static final int MAX_QUEUED_WORK = 10_000;

  public final CatalogWatches catalogs;
  public final DisconnectCounters disconnectCounters = new DisconnectCounters();

  /** The outputs of {@code server_password_command}. */
  public final CommandOutputs passwords = new CommandOutputs();

  final LivenessOptions liveness = new LivenessOptions();

  /**
   * Derives keys for logins to servers. It is separate from the clients' workers, so that a storm
   * of logins cannot keep a pool from connecting.
   */
  final Executor serverDerivation = workers("server-login", 1);

  private final AtomicLong serial = new AtomicLong();
  private final LongSupplier clock;
  private volatile LoadedConfig loaded;

  protected ServerContext(
      LoadedConfig loaded, LongSupplier clock, Consumer<String> catalogChanged) {
    this.loaded = loaded;
    this.clock = clock;
    catalogs = new CatalogWatches(clock, catalogChanged);
  }

  protected static Executor workers(String name, int threads) {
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

  public abstract ServerLoop loop(int index);

  public LoadedConfig loaded() {
    return loaded;
  }

  public Config config() {
    return loaded.config();
  }

  public void configure(LoadedConfig next) {
    loaded = next;
  }

  /** Reads the clock of all connections, which the pools must share. */
  public long nanoTime() {
    return clock.getAsLong();
  }

  /** Returns an id that is unique among the node's clients and servers. */
  public long nextConnectionId() {
    return serial.incrementAndGet();
  }
}
