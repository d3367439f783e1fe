package io.pgfleet.web;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.console.Tables;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Topic;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;

/** Reads the console tables from which this node's metrics are computed. */
public final class MetricTables {
  static final List<String> METRIC_TABLES =
      Metric.ALL.stream().map(Metric::table).distinct().toList();

  /** These tables come from the listeners. A stuck listener must not block the other metrics. */
  private static final Map<String, UnaryOperator<List<JsonObject>>> CONDENSED =
      Map.of(
          ClientCountRows.TABLE, ClientCountRows::count,
          ApplicationRows.TABLE, ApplicationRows::bound,
          ReadRows.TABLE, ReadRows::byReason);

  private static final long TIMEOUT_MILLIS = Tables.REPLY_TIMEOUT.toMillis() * 2 / 3;

  private MetricTables() {}

  /** Answers other nodes' requests for metrics, even if this node has no HTTP server. */
  public static void answerPeers(ControlLoop control, Fleet fleet, Tables tables) {
    fleet.answer(
        Topic.METRICS, request -> control.when(rowsOf(tables, METRIC_TABLES).toCompletionStage()));
  }

  /** Returns the rows of these tables, keyed by table name. */
  static Future<JsonObject> rowsOf(Tables tables, List<String> names) {
    List<Future<List<JsonObject>>> rows = names.stream().map(name -> rows(tables, name)).toList();
    return Future.all(rows)
        .map(
            read -> {
              JsonObject all = new JsonObject();
              for (int i = 0; i < names.size(); i++) {
                all.put(names.get(i), new JsonArray(rows.get(i).result()));
              }
              return all;
            });
  }

  static Future<List<JsonObject>> rows(Tables tables, String table) {
    Future<List<JsonObject>> rows = tables.view(table);
    UnaryOperator<List<JsonObject>> condense = CONDENSED.get(table);
    return condense == null
        ? rows
        : rows.timeout(TIMEOUT_MILLIS, TimeUnit.MILLISECONDS)
            .compose(all -> Vertx.currentContext().executeBlocking(() -> condense.apply(all)))
            .otherwise(List.of());
  }
}
