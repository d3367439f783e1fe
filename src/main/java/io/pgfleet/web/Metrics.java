package io.pgfleet.web;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import io.pgfleet.fleet.JsonViews;
import io.pgfleet.stats.ShapeTable;
import io.pgfleet.stats.VertxMeters;
import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import io.prometheus.metrics.model.snapshots.CounterSnapshot;
import io.prometheus.metrics.model.snapshots.CounterSnapshot.CounterDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot.GaugeDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * Writes Prometheus's text format for the tables of one node or of the fleet, and for Micrometer's
 * meters of Vert.x and the JVM.
 */
public final class Metrics {
  /**
   * The maximum number of series for one metric on one node, since clients choose some label
   * values. Further series are summed into one.
   */
  static final int MAX_SERIES = 2000;

  private final PrometheusMeterRegistry registry =
      new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);

  /** Builds a Vert.x that reports to this registry, as the cluster and {@link LoopWatch} do. */
  public Vertx vertx(VertxOptions options) {
    // These three meters break Prometheus's naming rules.
    registry
        .config()
        .meterFilter(
            io.micrometer.core.instrument.config.MeterFilter.deny(
                id ->
                    Set.of("jvm.compilation.time", "process.cpu.time", "system.cpu.count")
                            .contains(id.getName())
                        || "sql".equals(id.getTag("pool_type"))));
    io.micrometer.core.instrument.Metrics.addRegistry(registry);
    return VertxMeters.forNode(options).build();
  }

  String local(JsonObject tables) throws IOException {
    return text(Map.of(Labels.EMPTY, tables)) + registry.scrape();
  }

  /** Writes the fleet's metrics from each node's tables. A silent node has no tables. */
  static String fleet(Map<String, JsonObject> answers) throws IOException {
    Map<Labels, JsonObject> nodes = new HashMap<>();
    answers.forEach((name, tables) -> nodes.put(Labels.of(MetricFamilies.NODE, name), tables));
    return text(nodes);
  }

  private static String text(Map<Labels, JsonObject> nodes) throws IOException {
    List<MetricSnapshot> all = Metric.ALL.stream().map(metric -> snapshot(metric, nodes)).toList();
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    PrometheusTextFormatWriter.create().write(out, new MetricSnapshots(all));
    return out.toString(UTF_8);
  }

  static List<JsonObject> rows(JsonObject tables, String table) {
    return JsonViews.objects(tables.getJsonArray(table, JsonArray.of()));
  }

  private static MetricSnapshot snapshot(Metric metric, Map<Labels, JsonObject> nodes) {
    Map<Labels, Double> samples = new HashMap<>();
    nodes.forEach(
        (node, tables) -> {
          int bound = samples.size() + MAX_SERIES;
          if (metric.labels().isEmpty()
              && (!tables.isEmpty() || metric.name().equals("pgbouncer_up"))) {
            samples.put(node, 0.0);
          }
          for (JsonObject row : rows(tables, metric.table())) {
            double value = metric.value().applyAsDouble(row);
            List<String> values =
                metric.labels().stream()
                    .map(
                        label ->
                            samples.size() < bound
                                ? Objects.toString(row.getValue(label), "")
                                : ShapeTable.OTHER)
                    .toList();
            if (!Double.isNaN(value)) {
              samples.merge(node.merge(Labels.of(metric.labels(), values)), value, Double::sum);
            }
          }
        });
    if (metric.name().endsWith("_total")) {
      CounterSnapshot.Builder counter =
          CounterSnapshot.builder()
              .name(metric.name().replaceFirst("_total$", ""))
              .help(metric.help());
      samples.forEach(
          (labels, value) ->
              counter.dataPoint(
                  CounterDataPointSnapshot.builder().labels(labels).value(value).build()));
      return counter.build();
    }
    GaugeSnapshot.Builder gauge = GaugeSnapshot.builder().name(metric.name()).help(metric.help());
    samples.forEach(
        (labels, value) ->
            gauge.dataPoint(GaugeDataPointSnapshot.builder().labels(labels).value(value).build()));
    return gauge.build();
  }
}
