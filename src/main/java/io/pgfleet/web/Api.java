package io.pgfleet.web;

import io.pgfleet.budget.Sizing;
import io.pgfleet.console.Column;
import io.pgfleet.console.TableSnapshot;
import io.pgfleet.console.Tables;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.Function;
import java.util.function.ToIntBiFunction;

/** The read-only JSON API: the console's tables, and the planner. */
final class Api {
  private static final List<String> OVERVIEW =
      List.of("NODES", "BUDGET", "VITALS", "ENDPOINTS", "HAZARDS");

  private final Tables tables;
  private final Context context;

  Api(Tables tables, Context context) {
    this.tables = tables;
    this.context = context;
  }

  void mount(Router router) {
    router
        .get("/api/v1")
        .respond(
            request ->
                Future.succeededFuture(
                    JsonObject.of(
                        "tables",
                        names(tables.localNames()),
                        "fleet",
                        names(tables.fleetNames()))));
    router
        .get("/api/v1/overview")
        .handler(request -> send(request, overviewSheets(), Api::overview));
    router.get("/api/v1/plan").handler(Api::plan);
    for (String name : tables.localNames()) {
      router
          .get("/api/v1/" + lower(name))
          .handler(request -> send(request, tables.local(name), Api::json));
    }
    for (String name : tables.fleetNames()) {
      router
          .get("/api/v1/fleet/" + lower(name))
          .handler(request -> send(request, tables.fleet(name, isByNode(request)), Api::json));
    }
  }

  private static boolean isByNode(RoutingContext request) {
    return request.queryParam("by").contains("node");
  }

  /** Sends the content as JSON. A worker encodes it, so that the loop stays free for probes. */
  private <T> void send(RoutingContext request, Future<T> content, Function<T, JsonObject> json) {
    content
        .compose(ready -> context.executeBlocking(() -> json.apply(ready).toBuffer()))
        .onSuccess(
            body -> request.response().putHeader("Content-Type", "application/json").end(body))
        .onFailure(request::fail);
  }

  private static String lower(String name) {
    return name.toLowerCase(Locale.ROOT);
  }

  private static JsonArray names(Set<String> names) {
    return new JsonArray(names.stream().map(Api::lower).toList());
  }

  private static JsonObject json(TableSnapshot snapshot) {
    List<String> shown = snapshot.columns().stream().map(Column::name).toList();
    snapshot.rows().forEach(row -> row.getMap().keySet().retainAll(shown));
    return JsonObject.of(
        "columns",
        new JsonArray(shown),
        "rows",
        new JsonArray(snapshot.rows()),
        "warnings",
        new JsonArray(snapshot.warnings()));
  }

  private Future<List<TableSnapshot>> overviewSheets() {
    return Future.all(OVERVIEW.stream().map(name -> tables.fleet(name, false)).toList())
        .map(sheets -> sheets.<TableSnapshot>list());
  }

  private static JsonObject overview(List<TableSnapshot> sheets) {
    JsonObject all = new JsonObject();
    for (int i = 0; i < OVERVIEW.size(); i++) {
      all.put(lower(OVERVIEW.get(i)), json(sheets.get(i)).getJsonArray("rows"));
    }
    return all.put(
        "warnings",
        new JsonArray(
            sheets.stream().flatMap(snapshot -> snapshot.warnings().stream()).distinct().toList()));
  }

  private static void plan(RoutingContext request) {
    if (!request.queryParams().entries().stream()
        .allMatch(entry -> entry.getValue().matches("\\d{1,6}"))) {
      request
          .response()
          .setStatusCode(400)
          .end("each value must be a whole number below a million\n");
      return;
    }
    ToIntBiFunction<String, Integer> given =
        (name, usual) ->
            request.queryParam(name).stream().findFirst().map(Integer::valueOf).orElse(usual);
    Sizing.Size pools =
        new Sizing.Size(
            given.applyAsInt("pools", 1),
            given.applyAsInt("pool_size", 20),
            given.applyAsInt("reserve_pool_size", 0));
    request.json(
        new Sizing(
                given.applyAsInt("instances", 1),
                List.of(pools),
                given.applyAsInt("max_connections", 100),
                given.applyAsInt("reserved", 3),
                given.applyAsInt("direct", 10),
                given.applyAsInt("connection_budget", 0),
                given.applyAsInt("demand", 0))
            .report());
  }
}
