package io.pgfleet.web;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.config.Database;
import io.pgfleet.stats.LatencyKind;
import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import io.prometheus.metrics.model.snapshots.ClassicHistogramBuckets;
import io.prometheus.metrics.model.snapshots.HistogramSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class MetricFamiliesTest {
  @Test
  void theLongTablesGiveTheLinesThatPrometheusOwnWriterGives() throws IOException {
    JsonObject shortTables = JsonObject.of("VERSION", JsonArray.of(JsonObject.of("version", "1")));
    JsonObject all = shortTables.copy();
    StringBuilder pieces = new StringBuilder(new Metrics().local(shortTables));
    for (String table : Scrape.LONG_TABLES) {
      List<JsonObject> rows =
          IntStream.range(0, table.equals("DATABASES") ? 2100 : 60).mapToObj(this::row).toList();
      all.put(table, new JsonArray(rows));
      new MetricFamilies(table, rows).pieces().forEach(piece -> piece.accept(pieces));
    }

    assertThat(pieces.toString().lines().sorted().toList())
        .isEqualTo(
            (new Metrics().local(all) + histograms(Map.of(Labels.EMPTY, all)))
                .lines()
                .sorted()
                .toList());
    assertThat(pieces).contains("(other)");
  }

  @Test
  void soDoThoseOfAFleetWithASilentNode() throws IOException {
    JsonObject all = JsonObject.of("VERSION", JsonArray.of(JsonObject.of("version", "1")));
    for (String table : Scrape.LONG_TABLES) {
      all.put(
          table,
          new JsonArray(
              IntStream.range(0, table.equals("DATABASES") ? 2100 : 60)
                  .mapToObj(this::row)
                  .toList()));
    }
    Map<String, JsonObject> nodes = Map.of("a", all, "b\"", all, "silent", new JsonObject());
    StringBuilder pieces = new StringBuilder(Metrics.fleet(Scrape.withoutLongTables(nodes)));
    for (String table : Scrape.LONG_TABLES) {
      MetricFamilies.ofFleet(table, nodes).pieces().forEach(piece -> piece.accept(pieces));
    }

    String histograms =
        histograms(Map.of(Labels.of("node", "a"), all, Labels.of("node", "b\""), all));
    assertThat(pieces.toString().lines().sorted().toList())
        .isEqualTo((Metrics.fleet(nodes) + histograms).lines().sorted().toList());
    assertThat(pieces).contains("(other)", "pgbouncer_up{node=\"silent\"} 0");
  }

  /** Writes the latency histograms with Prometheus's own writer. */
  private static String histograms(Map<Labels, JsonObject> nodes) throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    PrometheusTextFormatWriter.create()
        .write(
            out,
            MetricSnapshots.of(
                histogram(
                    "pgfleet_client_wait_seconds",
                    "Waits for a server.",
                    LatencyKind.WAIT,
                    "wait_time",
                    nodes),
                histogram(
                    "pgfleet_transaction_seconds",
                    "Transactions, from their first message to their end.",
                    LatencyKind.TRANSACTION,
                    "xact_time",
                    nodes)));
    return out.toString(UTF_8);
  }

  private static HistogramSnapshot histogram(
      String name, String help, LatencyKind span, String sum, Map<Labels, JsonObject> nodes) {
    double[] bounds =
        DoubleStream.concat(
                LatencyKind.BOUNDS.stream().mapToDouble(micros -> micros / 1e6),
                DoubleStream.of(Double.POSITIVE_INFINITY))
            .toArray();
    HistogramSnapshot.Builder histogram = HistogramSnapshot.builder().name(name).help(help);
    nodes.forEach(
        (node, tables) -> {
          for (JsonObject row : Metrics.rows(tables, "STATS_TOTALS")) {
            if (row.getString("database").equals(Database.CONSOLE)) {
              continue;
            }
            long[] counts =
                IntStream.range(0, LatencyKind.BUCKETS)
                    .mapToLong(bucket -> row.getLong(span.name() + bucket, 0L))
                    .toArray();
            histogram.dataPoint(
                HistogramSnapshot.HistogramDataPointSnapshot.builder()
                    .labels(node.merge(Labels.of("database", row.getString("database"))))
                    .classicHistogramBuckets(ClassicHistogramBuckets.of(bounds, counts))
                    .sum(row.getLong(sum) / 1e6)
                    .build());
          }
        });
    return histogram.build();
  }

  private JsonObject row(int n) {
    String name = n == 0 ? "pgbouncer" : "d\"\\\né" + n;
    JsonObject row = JsonObject.of("database", name, "name", name, "user", "alice", "port", 5432L);
    for (String column :
        List.of("maxwait", "maxwait_us", "wait_time", "xact_time", "pool_size", "plan_errors")) {
      row.put(column, n * 12_345_678L);
    }
    return row.put("healthy", n % 2 == 0 ? null : 1L)
        .put(LatencyKind.WAIT.name() + n % LatencyKind.BUCKETS, 3L);
  }
}
