package io.pgfleet.web;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.console.Tables;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Topic;
import io.vertx.core.Future;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.List;

/** The rows of the tables from which this node's metrics are read. */
public final class MetricTables {
  static final List<String> METRIC_TABLES =
      Metric.ALL.stream().map(Metric::table).distinct().toList();

  private MetricTables() {}

  /** Lets other nodes have this one's metrics, whether or not it listens itself. */
  public static void answerPeers(ControlLoop control, Fleet fleet, Tables tables) {
    fleet.answer(
        Topic.METRICS, request -> control.when(rowsOf(tables, METRIC_TABLES).toCompletionStage()));
  }

  /** The rows that metrics are read from, by table. */
  static Future<JsonObject> rowsOf(Tables tables, List<String> names) {
    List<Future<List<JsonObject>>> rows =
        names.stream().map(name -> MetricRows.of(tables, name)).toList();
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
}
