package io.pgfleet.web;

import io.pgfleet.config.Database;
import io.pgfleet.stats.LatencyKind;
import io.pgfleet.stats.ShapeTable;
import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Writes the metrics of one long table piece by piece. The library behind {@link Metrics} holds all
 * samples at once, and garbage-collecting them pauses the process for a tenth of a second.
 */
final class MetricFamilies {
  private static final int HISTOGRAMS_PER_PIECE = 50;
  private static final List<String> BUCKET_BOUNDS =
      Stream.concat(LatencyKind.BOUNDS.stream().map(micros -> "" + micros / 1e6), Stream.of("+Inf"))
          .toList();

  /** The label that names the node in the fleet's metrics. */
  static final String NODE = "node";

  private final String table;
  private final List<Source> sources;
  private String family = "";

  /** One node's rows. {@code node} is null if the samples get no node label. */
  record Source(@Nullable String node, List<JsonObject> rows) {
    /** Returns the label names of a series, in the order in which they are written. */
    List<String> labels(List<String> columns) {
      return Stream.concat(columns.stream(), Stream.ofNullable(node).map(name -> NODE))
          .sorted()
          .toList();
    }

    String series(List<String> labels, Function<String, @Nullable Object> values) {
      StringBuilder text = new StringBuilder(128);
      for (String label : labels) {
        String value =
            node != null && label.equals(NODE) ? node : Objects.toString(values.apply(label), "");
        text.append(text.isEmpty() ? "" : ",").append(label).append("=\"");
        text.append(value.replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n"));
        text.append('"');
      }
      return text.toString();
    }
  }

  MetricFamilies(String table, List<JsonObject> rows) {
    this(List.of(new Source(null, rows)), table);
  }

  private MetricFamilies(List<Source> sources, String table) {
    this.table = table;
    this.sources = sources;
  }

  /** Creates the writer for a fleet. {@code nodes} maps each node's name to its tables. */
  static MetricFamilies ofFleet(String table, Map<String, JsonObject> nodes) {
    return new MetricFamilies(
        nodes.entrySet().stream()
            .map(node -> new Source(node.getKey(), Metrics.rows(node.getValue(), table)))
            .toList(),
        table);
  }

  /** Returns tasks that each append a part of the text. Run them in order, one at a time. */
  List<Consumer<StringBuilder>> pieces() {
    List<Consumer<StringBuilder>> pieces = new ArrayList<>();
    for (Metric metric : Metric.ALL) {
      if (metric.table().equals(table)) {
        sources.forEach(source -> pieces.add(out -> write(out, metric, source)));
      }
    }
    if (table.equals("STATS_TOTALS")) {
      for (Histogram histogram : Histogram.ALL) {
        sources.forEach(source -> addPieces(pieces, histogram, source));
      }
    }
    return pieces;
  }

  private void addPieces(List<Consumer<StringBuilder>> pieces, Histogram histogram, Source source) {
    List<JsonObject> databases =
        source.rows.stream()
            .filter(row -> !row.getString("database").equals(Database.CONSOLE))
            .limit(Metrics.MAX_SERIES)
            .toList();
    for (int from = 0; from < databases.size(); from += HISTOGRAMS_PER_PIECE) {
      Source some =
          new Source(
              source.node,
              databases.subList(from, Math.min(databases.size(), from + HISTOGRAMS_PER_PIECE)));
      pieces.add(
          out -> {
            head(out, histogram.name, histogram.help, "histogram");
            histogram.write(out, some);
          });
    }
  }

  private void write(StringBuilder out, Metric metric, Source source) {
    List<String> labels = source.labels(metric.labels());
    String other = source.series(labels, column -> ShapeTable.OTHER);
    Map<String, Double> samples = new LinkedHashMap<>();
    for (JsonObject row : source.rows) {
      double value = metric.value().applyAsDouble(row);
      if (!Double.isNaN(value)) {
        String series =
            samples.size() < Metrics.MAX_SERIES ? source.series(labels, row::getValue) : other;
        samples.merge(series, value, Double::sum);
      }
    }
    if (!samples.isEmpty()) {
      String name = metric.name();
      head(out, name, metric.help(), name.endsWith("_total") ? "counter" : "gauge");
      samples.forEach(
          (series, value) ->
              start(out, name, "", series).append("} ").append((double) value).append('\n'));
    }
  }

  /** Writes the HELP and TYPE lines, unless this metric family already has them. */
  private void head(StringBuilder out, String name, String help, String type) {
    if (name.equals(family)) {
      return;
    }
    family = name;
    out.append("# HELP ").append(name).append(' ').append(help).append('\n');
    out.append("# TYPE ").append(name).append(' ').append(type).append('\n');
  }

  /** Writes a sample's name and labels, without the closing brace. */
  private static StringBuilder start(StringBuilder out, String name, String suffix, String series) {
    return out.append(name).append(suffix).append('{').append(series);
  }

  private record Histogram(String name, String help, String sum, List<String> buckets) {
    static final List<Histogram> ALL =
        List.of(
            of("pgfleet_client_wait_seconds", "Waits for a server.", "wait_time", LatencyKind.WAIT),
            of(
                "pgfleet_transaction_seconds",
                "Transactions, from their first message to their end.",
                "xact_time",
                LatencyKind.TRANSACTION));

    static Histogram of(String name, String help, String sum, LatencyKind span) {
      return new Histogram(
          name,
          help,
          sum,
          IntStream.range(0, LatencyKind.BUCKETS).mapToObj(n -> span.name() + n).toList());
    }

    void write(StringBuilder out, Source source) {
      List<String> labels = source.labels(List.of("database"));
      for (JsonObject row : source.rows) {
        String series = source.series(labels, row::getValue);
        long count = 0;
        for (int i = 0; i < buckets.size(); i++) {
          count += row.getLong(buckets.get(i), 0L);
          start(out, name, "_bucket", series).append(",le=\"").append(BUCKET_BOUNDS.get(i));
          out.append("\"} ").append(count).append('\n');
        }
        start(out, name, "_count", series).append("} ").append(count).append('\n');
        start(out, name, "_sum", series).append("} ").append(row.getLong(sum) / 1e6).append('\n');
      }
    }
  }
}
