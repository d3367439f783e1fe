package io.pgfleet.web;

import io.pgfleet.stats.ShapeTable;
import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Counts {@code SHOW CLIENTS} by label, so that no scrape or peer gets a row for each client. */
final class ClientCountRows {
  static final String TABLE = "CLIENTS";
  static final String COUNT = "count";
  static final List<String> LABELS = List.of("database", "user", "application_name", "state");

  /** One series is left for {@code (other)}, so that the total stays within the maximum. */
  private static final int MAX_ROWS = Metrics.MAX_SERIES - 1;

  private ClientCountRows() {}

  static List<JsonObject> count(List<JsonObject> clients) {
    List<String> other = Collections.nCopies(LABELS.size(), ShapeTable.OTHER);
    Map<List<String>, Long> counts = new LinkedHashMap<>();
    for (JsonObject client : clients) {
      List<String> labels =
          LABELS.stream().map(label -> Objects.toString(client.getValue(label), "")).toList();
      counts.merge(
          counts.size() < MAX_ROWS || counts.containsKey(labels) ? labels : other, 1L, Long::sum);
    }
    List<JsonObject> rows = new ArrayList<>();
    counts.forEach(
        (labels, count) -> {
          JsonObject row = JsonObject.of(COUNT, count);
          for (int i = 0; i < labels.size(); i++) {
            row.put(LABELS.get(i), labels.get(i));
          }
          rows.add(row);
        });
    return rows;
  }
}
