package io.pgfleet.web;

import io.pgfleet.console.Tables;
import io.pgfleet.fleet.FleetReplies;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpServerResponse;
import io.vertx.core.json.JsonObject;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * One answer to {@code /metrics} or {@code /metrics/fleet}. The long tables are read one after
 * another, and each piece of their text is sent before the next is rendered, so that little is in
 * memory at once.
 */
final class Scrape {
  /** These tables have a row for each pool or database. All of their metrics have labels. */
  static final List<String> LONG_TABLES =
      List.of(
          "POOLS",
          "STATS_TOTALS",
          "DATABASES",
          "ENDPOINTS",
          "VITALS",
          ClientCountRows.TABLE,
          ApplicationRows.TABLE,
          ReadRows.TABLE);

  private final Tables tables;
  private final Context context;
  private final HttpServerResponse response;
  private final StringBuilder text;

  /** Scrapes of one context may share {@code text}, since its workers run one task at a time. */
  Scrape(Tables tables, Context context, StringBuilder text, HttpServerResponse response) {
    this.text = text;
    this.tables = tables;
    this.context = context;
    this.response = response;
  }

  Future<Void> send(Metrics metrics) {
    List<String> shortTables =
        MetricTables.METRIC_TABLES.stream().filter(name -> !LONG_TABLES.contains(name)).toList();
    return send(
        MetricTables.rowsOf(tables, shortTables)
            .compose(rows -> context.executeBlocking(() -> metrics.local(rows))),
        table ->
            MetricTables.rows(tables, table)
                .compose(rows -> context.executeBlocking(new MetricFamilies(table, rows)::pieces)));
  }

  Future<Void> send(FleetReplies answers) {
    Map<String, JsonObject> nodes = new TreeMap<>();
    answers.failed().keySet().forEach(member -> nodes.put(member.name(), new JsonObject()));
    answers.given().forEach((member, all) -> nodes.put(member.name(), all));
    return send(
        context.executeBlocking(() -> Metrics.fleet(withoutLongTables(nodes))),
        table -> context.executeBlocking(() -> MetricFamilies.ofFleet(table, nodes).pieces()));
  }

  static Map<String, JsonObject> withoutLongTables(Map<String, JsonObject> nodes) {
    Map<String, JsonObject> rest = new HashMap<>();
    nodes.forEach(
        (node, all) -> {
          JsonObject some = new JsonObject(new HashMap<>(all.getMap()));
          LONG_TABLES.forEach(some::remove);
          rest.put(node, some);
        });
    return rest;
  }

  private Future<Void> send(
      Future<String> shortTables,
      Function<String, Future<List<Consumer<StringBuilder>>>> longTable) {
    Future<Void> sent = shortTables.compose(first -> response.setChunked(true).write(first));
    for (String table : LONG_TABLES) {
      sent =
          sent.compose(before -> longTable.apply(table)).compose(pieces -> send(pieces.iterator()));
    }
    return sent.compose(all -> response.end());
  }

  private Future<Void> send(Iterator<Consumer<StringBuilder>> pieces) {
    if (!pieces.hasNext()) {
      return Future.succeededFuture();
    }
    return context
        .executeBlocking(() -> render(pieces.next()))
        .compose(piece -> piece.length() == 0 ? Future.succeededFuture() : response.write(piece))
        .compose(written -> send(pieces));
  }

  private Buffer render(Consumer<StringBuilder> piece) {
    text.setLength(0);
    piece.accept(text);
    return Buffer.buffer(text.toString());
  }
}
