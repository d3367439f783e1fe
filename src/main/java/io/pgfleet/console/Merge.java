package io.pgfleet.console;

import io.vertx.core.json.JsonObject;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** Adds up the rows that several nodes have for one pool or database. */
final class Merge {
  /** The field of a row that stands for a file's content. It is never shown. */
  static final String DIGEST = "digest";

  /** The columns of which the largest value counts, and not the sum. */
  private static final Set<String> LARGEST =
      Set.of("max_ms", "oldest_wait_ms", "pool_size", "max_running");

  private Merge() {}

  /** Sorts the rows by each column in turn, largest first. */
  static List<JsonObject> ranked(List<String> columns, List<JsonObject> rows) {
    return columns.stream()
        .map(column -> Comparator.<JsonObject>comparingLong(row -> -row.getLong(column, 0L)))
        .reduce(Comparator::thenComparing)
        .map(order -> rows.stream().sorted(order).toList())
        .orElse(rows);
  }

  /** Merges rows with equal keys. It adds numbers, takes the longest wait and weights averages. */
  static List<JsonObject> by(List<String> keys, List<JsonObject> rows) {
    Map<String, List<JsonObject>> groups =
        rows.stream()
            .collect(
                Collectors.groupingBy(
                    row -> keys.stream().map(row::getString).collect(Collectors.joining("\0")),
                    TreeMap::new,
                    Collectors.toList()));
    return groups.values().stream().map(Merge::one).toList();
  }

  /** Joins rows that differ only in their node. The result lists those nodes, or says "all". */
  static List<JsonObject> alike(List<JsonObject> rows, int nodes, Comparator<JsonObject> order) {
    Map<String, List<JsonObject>> groups =
        rows.stream()
            .collect(
                Collectors.groupingBy(
                    row -> row.copy().putNull("node").encode(),
                    LinkedHashMap::new,
                    Collectors.toList()));
    return groups.values().stream()
        .map(
            same ->
                same.get(0)
                    .put(
                        "node",
                        same.size() == nodes
                            ? "all"
                            : same.stream()
                                .map(row -> row.getString("node"))
                                .collect(Collectors.joining(","))))
        .sorted(order)
        .toList();
  }

  /** Merges settings. A shared setting drifts if some node has another value for it, or none. */
  static List<JsonObject> settings(List<JsonObject> rows, int nodes) {
    rows.stream()
        .filter(row -> row.containsKey(DIGEST))
        .collect(Collectors.groupingBy(row -> row.getString("key")))
        .values()
        .forEach(Merge::label);
    Map<List<String>, Long> agreeing =
        rows.stream()
            .collect(
                Collectors.groupingBy(
                    row -> List.of(row.getString("key"), row.getString("value")),
                    Collectors.counting()));
    rows.stream()
        .filter(
            row ->
                agreeing.getOrDefault(List.of(row.getString("key"), row.getString("value")), 0L)
                    == nodes)
        .forEach(row -> row.put("drift", 0));
    return alike(rows, nodes, Comparator.comparing(row -> row.getString("key")));
  }

  /** Numbers the versions of one file, which drifts if there are several. */
  private static void label(List<JsonObject> rows) {
    List<Long> versions = rows.stream().map(row -> row.getLong(DIGEST)).distinct().toList();
    for (JsonObject row : rows) {
      row.put("value", "version " + (versions.indexOf(row.getLong(DIGEST)) + 1))
          .put("drift", versions.size() > 1 ? 1 : 0)
          .remove(DIGEST);
    }
  }

  private static JsonObject one(List<JsonObject> rows) {
    JsonObject merged = rows.get(0).copy();
    merged.remove("node");
    for (String column : List.copyOf(merged.fieldNames())) {
      String weight = PoolTables.WEIGHT + column;
      if (merged.containsKey(weight)) {
        double total =
            rows.stream()
                .mapToDouble(row -> (double) row.getLong(column, 0L) * row.getLong(weight, 0L))
                .sum();
        merged.put(column, Math.round(total / Math.max(1, sum(rows, weight))));
      } else if (LARGEST.contains(column)) {
        merged.put(column, rows.stream().mapToLong(row -> row.getLong(column, 0L)).max().orElse(0));
      } else if (column.equals("limited_by")) {
        merged.put(
            column,
            Collections.max(rows, Comparator.comparing(row -> row.getLong("waiting")))
                .getValue(column));
      } else if (column.equals("query")) {
        // A node may obey a limit on a statement that it has not seen.
        merged.put(
            column,
            rows.stream()
                .map(row -> row.getString(column))
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null));
      } else if (merged.getValue(column) instanceof Number) {
        merged.put(column, sum(rows, column));
      }
    }
    if (merged.containsKey("maxwait")) {
      long longest =
          rows.stream()
              .mapToLong(row -> row.getLong("maxwait") * 1_000_000 + row.getLong("maxwait_us"))
              .max()
              .orElse(0);
      merged.put("maxwait", longest / 1_000_000).put("maxwait_us", longest % 1_000_000);
    }
    return merged;
  }

  private static long sum(List<JsonObject> rows, String column) {
    return rows.stream().mapToLong(row -> row.getLong(column, 0L)).sum();
  }
}
