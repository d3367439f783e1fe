package io.pgfleet.cli;

import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The fleet's tables at one moment, for {@link Top}. */
record TopSample(long at, Map<String, List<JsonObject>> tables, Set<String> warnings) {
  private static final String APPLICATIONS = "APPLICATIONS BY NODE";
  private static final String QUERIES = "QUERIES BY NODE";

  /** Samples each node separately, so that a restarted or silent node cannot distort the rates. */
  static TopSample of(Remote remote) {
    Map<String, List<JsonObject>> tables = new HashMap<>();
    Set<String> warnings = new TreeSet<>();
    long at = System.nanoTime();
    for (String name : List.of(APPLICATIONS, QUERIES, "VITALS", "ACTIVITY")) {
      Remote.Answer answer = remote.ask("SHOW FLEET " + name);
      tables.put(name, answer.rows());
      warnings.addAll(answer.warnings());
    }
    return new TopSample(at, tables, warnings);
  }

  private List<JsonObject> rows(String name) {
    return tables.getOrDefault(name, List.of());
  }

  /** Returns each table with its heaviest rows first, and its totals converted to rates. */
  JsonObject since(TopSample earlier) {
    double millis = (at - earlier.at) / 1e6;
    Stream<JsonObject> applications =
        growth(
                earlier,
                APPLICATIONS,
                List.of("database", "user", "application_name"),
                List.of("xact_count", "held_ms", "idle_in_xact_ms"),
                List.of("clients", "held", "waiting"))
            .filter(row -> row.getLong("clients") + row.getLong("xact_count") > 0)
            .map(
                row ->
                    row.put("xact_per_s", Math.round(row.getLong("xact_count") * 1000 / millis))
                        .put("avg_held", tenths(row.getLong("held_ms") / millis))
                        .put("avg_idle", tenths(row.getLong("idle_in_xact_ms") / millis)));
    Stream<JsonObject> queries =
        growth(
                earlier,
                QUERIES,
                List.of("database", "query_id", "query"),
                List.of("calls", "total_ms", "errors"),
                List.of())
            .filter(row -> row.getLong("calls") + row.getLong("total_ms") > 0)
            .map(
                row ->
                    row.put("calls_per_s", Math.round(row.getLong("calls") * 1000 / millis))
                        .put("avg_running", tenths(row.getLong("total_ms") / millis))
                        .put(
                            "mean_ms",
                            tenths(
                                (double) row.getLong("total_ms")
                                    / Math.max(1, row.getLong("calls")))));
    return JsonObject.of(
        "warnings", new JsonArray(List.copyOf(warnings)),
        "waits",
            ranked(
                rows("VITALS").stream().filter(row -> row.getLong("waiting") > 0),
                "oldest_wait_ms"),
        "applications", ranked(applications, "held_ms"),
        "queries", ranked(queries, "total_ms"),
        "activity", ranked(rows("ACTIVITY").stream(), "xact_ms"));
  }

  /** Sums each total's growth since {@code earlier}, and each gauge's value, across nodes. */
  private Stream<JsonObject> growth(
      TopSample earlier,
      String table,
      List<String> keys,
      List<String> totals,
      List<String> gauges) {
    Function<JsonObject, List<String>> key = row -> keys.stream().map(row::getString).toList();
    Map<Object, JsonObject> before = new HashMap<>();
    earlier
        .rows(table)
        .forEach(row -> before.put(List.of(row.getString("node"), key.apply(row)), row));
    Set<String> heard =
        earlier.rows(table).stream().map(row -> row.getString("node")).collect(Collectors.toSet());
    Map<List<String>, JsonObject> sums = new LinkedHashMap<>();
    for (JsonObject row : rows(table)) {
      JsonObject sum = sums.computeIfAbsent(key.apply(row), absent -> new JsonObject());
      boolean wasSilent = !earlier.warnings.isEmpty() && !heard.contains(row.getString("node"));
      JsonObject last =
          wasSilent
              ? row
              : before.getOrDefault(
                  List.of(row.getString("node"), key.apply(row)), new JsonObject());
      keys.forEach(name -> sum.put(name, row.getString(name)));
      totals.forEach(
          name ->
              sum.put(
                  name,
                  sum.getLong(name, 0L) + Math.max(0, row.getLong(name) - last.getLong(name, 0L))));
      gauges.forEach(name -> sum.put(name, sum.getLong(name, 0L) + row.getLong(name)));
      if (row.getString("limited_by") != null) {
        sum.put("limited_by", row.getString("limited_by"));
      }
    }
    return sums.values().stream();
  }

  private static double tenths(double value) {
    return Math.round(value * 10) / 10.0;
  }

  private static JsonArray ranked(Stream<JsonObject> rows, String column) {
    return new JsonArray(
        rows.sorted(Comparator.comparingLong(row -> -row.getLong(column))).toList());
  }
}
