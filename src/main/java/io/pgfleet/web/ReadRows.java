package io.pgfleet.web;

import io.pgfleet.stats.ReadVerdict;
import io.pgfleet.stats.StayReason;
import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Adds to {@code SHOW READS} one row for each pool and reason that has occurred. */
final class ReadRows {
  static final String TABLE = "READS";

  /** The column that names the reason. Only the extra rows have it. */
  static final String REASON = "reason";

  private ReadRows() {}

  static List<JsonObject> byReason(List<JsonObject> pools) {
    List<JsonObject> rows = new ArrayList<>(pools);
    for (JsonObject pool : pools) {
      ReadVerdict.REASONS.forEach(
          reason -> add(rows, pool, reason.column(), reason.label(), "count"));
      Stream.of(StayReason.values())
          .forEach(reason -> add(rows, pool, reason.column(), reason.label(), "stayed"));
    }
    return rows;
  }

  private static void add(
      List<JsonObject> rows, JsonObject pool, String column, String reason, String as) {
    long count = pool.getLong(column, 0L);
    if (count > 0) {
      rows.add(JsonObject.of("database", pool.getString("database"), REASON, reason, as, count));
    }
  }
}
