package io.pgfleet.endpoint;

import io.pgfleet.common.AlignedTimers;
import io.pgfleet.config.Config;
import io.vertx.core.Future;
import io.vertx.core.VerticleBase;
import java.net.InetAddress;
import java.util.List;
import java.util.concurrent.CompletionStage;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/** Owns the DNS cache, and looks its names up again as they expire. */
public final class DnsVerticle extends VerticleBase {
  private static final long REFRESH_MILLIS = 100;

  private final Supplier<Config> config;

  private final DnsCache cache;

  /** {@code changed} is told of each new answer, and whether it overturns an earlier one. */
  public DnsVerticle(
      Supplier<Config> config,
      Function<String, CompletionStage<List<InetAddress>>> resolver,
      Consumer<Boolean> changed) {
    this.config = config;
    cache =
        new DnsCache(
            name -> Future.fromCompletionStage(resolver.apply(name), context),
            System::nanoTime,
            changed);
  }

  /** Vert.x cancels the timer with the deployment. */
  @Override
  public Future<?> start() {
    AlignedTimers.every(vertx, REFRESH_MILLIS, () -> cache.refresh(config.get()));
    return Future.succeededFuture();
  }

  /** For the control loop, once the verticle has started. */
  public DnsCache cache() {
    return cache;
  }
}
