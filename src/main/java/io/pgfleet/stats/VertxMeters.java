package io.pgfleet.stats;

import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Metrics;
import io.micrometer.core.instrument.composite.CompositeMeterRegistry;
import io.micrometer.core.instrument.config.MeterFilter;
import io.vertx.core.Vertx;
import io.vertx.core.VertxBuilder;
import io.vertx.core.VertxOptions;
import io.vertx.micrometer.Label;
import io.vertx.micrometer.MetricsDomain;
import io.vertx.micrometer.MicrometerMetricsFactory;
import io.vertx.micrometer.MicrometerMetricsOptions;
import java.util.EnumSet;
import java.util.Set;

/**
 * Builds Vert.x instances that report to Micrometer's global registry. Client and server sockets
 * are not measured, and no label takes a value that a client chooses.
 */
public final class VertxMeters {
  private VertxMeters() {}

  /** Configures the Vert.x that serves HTTP to report its HTTP server and worker pools. */
  public static VertxBuilder forNode(VertxOptions options) {
    return builder(
        options,
        "node",
        EnumSet.of(MetricsDomain.HTTP_SERVER, MetricsDomain.NAMED_POOLS),
        Metrics.globalRegistry);
  }

  /** Configures the control loop's Vert.x to report its file workers as type {@code control}. */
  public static VertxBuilder forControl(VertxOptions options) {
    CompositeMeterRegistry relabelled = new CompositeMeterRegistry();
    relabelled
        .config()
        .meterFilter(MeterFilter.replaceTagValues("pool_type", type -> "control", "sql"));
    return builder(
        options,
        "control",
        EnumSet.of(MetricsDomain.NAMED_POOLS),
        relabelled.add(Metrics.globalRegistry));
  }

  /** Configures the clustered Vert.x to report its event bus, if anything reads the registry. */
  public static VertxBuilder forCluster(VertxOptions options) {
    return Metrics.globalRegistry.getRegistries().isEmpty()
        ? Vertx.builder().with(options)
        : builder(options, "cluster", EnumSet.of(MetricsDomain.EVENT_BUS), Metrics.globalRegistry);
  }

  private static VertxBuilder builder(
      VertxOptions options, String name, Set<MetricsDomain> reported, MeterRegistry registry) {
    Set<Label> labels = EnumSet.copyOf(MicrometerMetricsOptions.DEFAULT_LABELS);
    // A client can invent any HTTP method, whereas a route is always one of our own patterns.
    labels.remove(Label.HTTP_METHOD);
    labels.addAll(Set.of(Label.HTTP_ROUTE, Label.EB_FAILURE));
    MicrometerMetricsOptions meters =
        new MicrometerMetricsOptions()
            .setEnabled(true)
            .setRegistryName(name)
            .setLabels(labels)
            .setJvmMetricsEnabled(reported.contains(MetricsDomain.HTTP_SERVER))
            .addDisabledMetricsCategory("sql");
    EnumSet.complementOf(EnumSet.copyOf(reported)).forEach(meters::addDisabledMetricsCategory);
    return Vertx.builder()
        .with(options.setMetricsOptions(meters))
        .withMetrics(new MicrometerMetricsFactory(registry));
  }
}
