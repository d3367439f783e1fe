package io.pgfleet.proxy.client;

import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.server.LoadedConfig;
import io.pgfleet.proxy.server.ServerContext;
import io.pgfleet.proxy.server.ServerLoop;
import io.pgfleet.stats.QueryLimits;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;

/** What the connections of all loops share. Any thread may use it. */
public class ProxyContext extends ServerContext {

  private static final int LDAP_THREADS = 16;

  public final LongAdder consoleQueries = new LongAdder();

  final ProxyHost host;

  public final List<ClientLoop> loops;
  public final Executor derivation;

  public final Executor directory = workers("ldap", LDAP_THREADS);

  public final Cancels cancels;
  public final ClientLimits clientLimits = new ClientLimits();
  public final SessionStateUsage stateUsage = new SessionStateUsage();
  public final QueryLimits queryLimits = new QueryLimits();
  public final OldPasswordLogins oldPasswordLogins = new OldPasswordLogins();

  private volatile boolean closing;
  private volatile long lastWelcomeId = Long.MAX_VALUE;

  public ProxyContext(
      LoadedConfig loaded, int loopCount, int tag, ProxyHost host, LongSupplier clock) {
    super(loaded, clock, host::catalogChanged);
    this.host = host;
    loops = IntStream.range(0, loopCount).mapToObj(index -> new ClientLoop(this, index)).toList();
    cancels = new Cancels(this, tag);
    // Half of the cores at most, so that a storm of logins leaves the rest to queries.
    derivation = workers("login", Math.max(1, loopCount / 2));
  }

  @Override
  public ServerLoop loop(int index) {
    return loops.get(index);
  }

  @Override
  public void configure(LoadedConfig next) {
    super.configure(next);
    loops.forEach(loop -> loop.execute(loop::reconfigured));
  }

  public Pools pools() {
    return host.pools();
  }

  /** From now on, only the console takes new clients. */
  public void refuseLogins() {
    closing = true;
  }

  /** Refuses new clients, but not those that have already connected or that come over TCP. */
  public void refuseNewConnections() {
    lastWelcomeId = Math.min(lastWelcomeId, nextConnectionId());
  }

  /**
   * Whether a new client must be refused. The TCP ports close by themselves, but the Unix socket
   * stays open for the console.
   */
  public boolean refuses(ClientConnection connection) {
    return closing || (connection.remote() == null && connection.id > lastWelcomeId);
  }
}
