package io.pgfleet.console;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Config;
import io.pgfleet.config.Setting;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.MemoryRolloutTarget;
import io.pgfleet.fleet.Rollouts;
import io.pgfleet.node.OneLoop;
import io.pgfleet.pool.OfflinePools;
import io.pgfleet.proxy.LoneHost;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.server.LoadedConfig;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** What the admin loop's verticles look at: a control loop with the database {@code app}. */
public final class IdleNode implements Lifecycle, NodeConfig, AutoCloseable {
  public final ConsoleWiring parts;

  /** Completes when a reload, which never ends, has begun. */
  final CompletableFuture<Void> reloading = new CompletableFuture<>();

  private final Config config = OneLoop.config("host=127.0.0.1", "auth_type=any");
  private final ControlLoop control =
      new ControlLoop(new OneLoop.Provider().get().getOrCreateContext());

  public IdleNode() {
    parts = CompletableFuture.supplyAsync(this::wire, control).join();
  }

  private ConsoleWiring wire() {
    Proxy proxy =
        new Proxy(LoadedConfig.of(config, Map.of(), List.of()), 0, 7, new LoneHost(() -> null));
    OfflinePools offline =
        new OfflinePools(config, control, List.of(), System::nanoTime, proxy::connectionFactory);
    Fleet fleet = new Fleet(control, 7, "alone");
    return new ConsoleWiring(
        control,
        proxy,
        offline.pools,
        offline.budget,
        offline.dns,
        offline.health,
        fleet,
        new Rollouts(fleet, new MemoryRolloutTarget()),
        this,
        this,
        new AbsentNodes(control, fleet, offline.budget),
        new FileWarnings(fleet, proxy, this, List::of),
        null,
        new EventLog(fleet::name),
        () -> Map::of,
        () -> 0);
  }

  public Tables tables(Context admin) {
    return parts.tables(admin);
  }

  /** Keeps the control loop from running until the result is completed. */
  public CompletableFuture<Void> block() {
    CompletableFuture<Void> released = new CompletableFuture<>();
    control.execute(released::join);
    return released;
  }

  @Override
  public Config current() {
    return config;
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
  public List<String> changesTo(Generation.Content content) {
    return List.of();
  }

  @Override
  public Config under(Generation.Content content) {
    return config;
  }

  @Override
  public Map<String, String> origins() {
    return Map.of();
  }

  @Override
  public Map<String, Long> fileDigests() {
    return Map.of();
  }

  @Override
  public boolean isReady() {
    return true;
  }

  @Override
  public void stop(Stop how) {}

  @Override
  public Stop stopping() {
    return null;
  }

  @Override
  public void close() {
    control.vertx().close().await();
  }

  @Override
  public Future<Long> restart() {
    return Future.failedFuture("an idle node has no process");
  }
}
