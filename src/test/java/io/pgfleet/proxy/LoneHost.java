package io.pgfleet.proxy;

import io.pgfleet.config.Values;
import io.pgfleet.endpoint.Address;
import io.pgfleet.fixture.Script;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.client.Cancels;
import io.pgfleet.proxy.client.ConsoleHandler;
import io.pgfleet.proxy.client.IdleConnectionCloser;
import io.pgfleet.proxy.client.ProxyHost;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Supplier;

/**
 * The node around a proxy that has no fleet. Its console answers each command with its own text.
 */
public final class LoneHost implements ProxyHost, Cancels.Routes {
  private final Supplier<Pools> pools;

  public LoneHost(Supplier<Pools> pools) {
    this.pools = pools;
  }

  @Override
  public Pools pools() {
    return pools.get();
  }

  @Override
  public ConsoleHandler console() {
    return (sql, user, role, address) ->
        CompletableFuture.completedFuture(new Script().message('C', sql).bytes());
  }

  @Override
  public Cancels.Routes cancelRoutes() {
    return this;
  }

  @Override
  public CompletionStage<?> toNode(int node, byte[] key) {
    return CompletableFuture.completedFuture(null);
  }

  @Override
  public CompletionStage<List<Address>> addressesOf(Values peer) {
    return CompletableFuture.completedFuture(List.of());
  }

  @Override
  public IdleConnectionCloser idleCloser() {
    throw new UnsupportedOperationException();
  }

  @Override
  public void catalogChanged(String database) {}
}
