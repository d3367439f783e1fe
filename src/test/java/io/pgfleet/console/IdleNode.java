package io.pgfleet.console;

import io.pgfleet.budget.Budget;
import io.pgfleet.config.Config;
import io.pgfleet.config.Setting;
import io.pgfleet.endpoint.DnsCache;
import io.pgfleet.endpoint.Health;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.MemoryRolloutTarget;
import io.pgfleet.fleet.Rollouts;
import io.pgfleet.node.OneLoop;
import io.pgfleet.pool.Endpoints;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.server.LoadedConfig;
import io.pgfleet.stats.Traffic;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import io.vertx.core.Vertx;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Supplier;

/** What the admin loop's verticles look at: a control loop with the database {@code app}. */
public final class IdleNode implements NodeControl, Pools.Loops, Budget.Clock, AutoCloseable {
  public final NodeComponents parts;

  /** Completes when a reload, which never ends, has begun. */
  final CompletableFuture<Void> reloading = new CompletableFuture<>();

  private final Vertx vertx = new OneLoop.Provider().get();
  private final Context control = vertx.getOrCreateContext();
  private final Rollouts rollouts;

  public IdleNode() {
    Config config = OneLoop.config("host=127.0.0.1", "auth_type=any");
    Proxy proxy = new Proxy(LoadedConfig.of(config, Map.of()), 0, 7);
    Health health = new Health(address -> null, System::nanoTime, changed -> {});
    DnsCache dns = new DnsCache(name -> Future.failedFuture("none"), System::nanoTime, any -> {});
    Budget budget = new Budget(7, this, health::lease);
    Pools pools =
        new Pools(config, this, budget, new Endpoints(dns, health, null), proxy::connectionFactory);
    Fleet fleet = new Fleet(control, 7, "alone");
    rollouts =
        CompletableFuture.supplyAsync(
                () -> new Rollouts(fleet, new MemoryRolloutTarget()), control())
            .join();
    parts = new NodeComponents(control, proxy, pools, budget, dns, fleet, this);
  }

  /** Keeps the control loop from running until the result is completed. */
  public CompletableFuture<Void> block() {
    CompletableFuture<Void> released = new CompletableFuture<>();
    control().execute(released::join);
    return released;
  }

  @Override
  public Future<List<String>> reload() {
    reloading.complete(null);
    return Promise.<List<String>>promise().future();
  }

  @Override
  public Future<List<String>> set(Setting<?> setting, String value) {
    return Future.succeededFuture(List.of());
  }

  @Override
  public boolean isReady() {
    return true;
  }

  @Override
  public Rollouts rollouts() {
    return rollouts;
  }

  @Override
  public List<String> changesTo(Generation.Content content) {
    return List.of();
  }

  @Override
  public Map<String, String> origins() {
    return Map.of();
  }

  @Override
  public void stop(Stop how) {}

  @Override
  public Stop stopping() {
    return null;
  }

  @Override
  public Supplier<Map<String, Traffic>> trafficLater() {
    return Map::of;
  }

  @Override
  public Optional<Config> configUnder(Generation.Content content) {
    return Optional.empty();
  }

  @Override
  public Map<String, Long> fileDigests() {
    return Map.of();
  }

  @Override
  public List<String> watchFailures() {
    return List.of();
  }

  @Override
  public List<EventLog.Event> events() {
    return List.of();
  }

  @Override
  public void note(EventLog.Kind kind, String detail) {}

  @Override
  public Map<String, ServerCheck> serverChecks() {
    return Map.of();
  }

  @Override
  public long droppedLogLines() {
    return 0;
  }

  @Override
  public boolean isOnControl() {
    return true;
  }

  @Override
  public Executor control() {
    return task -> control.runOnContext(now -> task.run());
  }

  @Override
  public List<Pools.Loop> loops() {
    return List.of();
  }

  @Override
  public long nanoTime() {
    return System.nanoTime();
  }

  @Override
  public long epochMillis() {
    return System.currentTimeMillis();
  }

  @Override
  public void wakeIn(long nanos) {}

  @Override
  public void close() {
    vertx.close().await();
  }
}
