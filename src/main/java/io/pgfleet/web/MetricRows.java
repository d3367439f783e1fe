package io.pgfleet.web;

import io.pgfleet.console.Tables;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;

/** A table's rows as metrics read them. */
final class MetricRows {
  /** For these the listeners are asked, and one that is stuck must not cost the other metrics. */
  private static final Map<String, UnaryOperator<List<JsonObject>>> CONDENSED =
      Map.of(
          ClientCountRows.TABLE,
          ClientCountRows::count,
          ApplicationRows.TABLE,
          ApplicationRows::bound,
          ReadRows.TABLE,
          ReadRows::byReason);

  private static final long TIMEOUT_MILLIS = Tables.REPLY_TIMEOUT.toMillis() * 2 / 3;

  private MetricRows() {}

  static Future<List<JsonObject>> of(Tables tables, String table) {
    Future<List<JsonObject>> rows = tables.view(table);
    UnaryOperator<List<JsonObject>> condense = CONDENSED.get(table);
    return condense == null
        ? rows
        : rows.timeout(TIMEOUT_MILLIS, TimeUnit.MILLISECONDS)
            .compose(all -> Vertx.currentContext().executeBlocking(() -> condense.apply(all)))
            .otherwise(List.of());
  }
}
