package io.pgfleet.pool;

import io.pgfleet.budget.Budget;
import io.pgfleet.budget.LoneBudget;
import io.pgfleet.config.Config;
import io.pgfleet.endpoint.DnsCache;
import io.pgfleet.endpoint.Health;
import io.pgfleet.endpoint.HealthConnection;
import io.vertx.core.Future;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.function.LongSupplier;

/**
 * Real pools with no timers, fleet, DNS or health checks. Their owner calls {@link Pools#planAll}.
 */
public final class OfflinePools implements Pools.Loops, Budget.Clock {
  public final Health health =
      new Health(
          address -> new HealthConnection(null, address, null, null),
          this::nanoTime,
          changed -> {});
  public final DnsCache dns =
      new DnsCache(name -> Future.failedFuture("none"), this::nanoTime, changed -> {});
  public final Budget budget = LoneBudget.of(this, health);
  public final Pools pools;
  private final Executor control;
  private final List<Pools.Loop> loops;
  private final LongSupplier clock;

  public OfflinePools(
      Config config,
      Executor control,
      List<Pools.Loop> loops,
      LongSupplier clock,
      Function<Pool.Key, ConnectionFactory> factories) {
    this.control = control;
    this.loops = loops;
    this.clock = clock;
    pools =
        new Pools(
            config,
            this,
            (scheduler, beat) -> scheduler::stop,
            budget,
            new Endpoints(dns, health, null),
            factories);
  }

  @Override
  public Executor control() {
    return control;
  }

  @Override
  public boolean isOnControl() {
    return true;
  }

  @Override
  public List<Pools.Loop> loops() {
    return loops;
  }

  @Override
  public long nanoTime() {
    return clock.getAsLong();
  }

  @Override
  public long epochMillis() {
    return System.currentTimeMillis();
  }

  @Override
  public void wakeIn(long nanos) {}
}
