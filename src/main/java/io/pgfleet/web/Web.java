package io.pgfleet.web;

import io.pgfleet.console.NodeComponents;
import io.pgfleet.console.Tables;
import io.pgfleet.fleet.Topic;
import io.vertx.core.Deployable;
import io.vertx.core.Future;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.net.InetSocketAddress;
import java.util.List;

/** The way in to the HTTP server on {@code http_listen}. */
public final class Web {
  static final List<String> METRIC_TABLES =
      Metric.ALL.stream().map(Metric::table).distinct().toList();

  private final NodeComponents components;
  private final Tables tables;
  private final Metrics metrics;

  public Web(NodeComponents components, Tables tables, Metrics metrics) {
    this.components = components;
    this.tables = tables;
    this.metrics = metrics;
  }

  /** Lets other nodes have this one's metrics, whether or not it listens itself. */
  public static void answerPeers(NodeComponents components, Tables tables) {
    components
        .fleet()
        .requests()
        .answer(
            Topic.METRICS,
            request -> components.onControlLoop(rowsOf(tables, METRIC_TABLES).toCompletionStage()));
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

  /** The verticle that serves an address, on whichever loop it is deployed. */
  public Deployable verticle(InetSocketAddress address) {
    return new HttpVerticle(components, tables, metrics, address);
  }
}
