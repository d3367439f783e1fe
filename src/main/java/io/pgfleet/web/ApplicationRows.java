package io.pgfleet.web;

import io.pgfleet.stats.ShapeTable;
import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.List;

/**
 * Limits the rows of {@code SHOW APPLICATIONS} that get their own metric series, because clients
 * choose the application names.
 */
final class ApplicationRows {
  static final String TABLE = "APPLICATIONS";
  private static final int MAX_ROWS = 100;
  private static final List<String> GAUGES = List.of("clients", "held", "waiting");

  private ApplicationRows() {}

  /** Sums the excess rows into one. It has no counters, which would fall as its members change. */
  static List<JsonObject> bound(List<JsonObject> busiestFirst) {
    List<JsonObject> rows = new ArrayList<>();
    JsonObject rest =
        JsonObject.of(
            "database",
            ShapeTable.OTHER,
            "user",
            ShapeTable.OTHER,
            "application_name",
            ShapeTable.OTHER);
    for (JsonObject row : busiestFirst) {
      if (rows.size() < MAX_ROWS && !row.getString("application_name").equals(ShapeTable.OTHER)) {
        rows.add(row);
      } else {
        GAUGES.forEach(gauge -> rest.put(gauge, rest.getLong(gauge, 0L) + row.getLong(gauge)));
      }
    }
    if (rest.containsKey(GAUGES.get(0))) {
      rows.add(rest);
    }
    return rows;
  }
}
