package io.pgfleet.web;

import io.pgfleet.budget.Budget;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.console.TableSnapshot;
import io.pgfleet.console.Tables;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.web.DashboardViews.View;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.Handler;
import io.vertx.core.json.JsonObject;
import io.vertx.ext.web.RoutingContext;
import java.util.Map;
import org.apache.commons.lang3.EnumUtils;
import org.jspecify.annotations.Nullable;

/** Answers each poll of the page with one view, whose size does not grow with the pool count. */
final class Dashboard implements Handler<RoutingContext> {
  private final ControlLoop control;
  private final Proxy proxy;
  private final Budget budget;
  private final Fleet fleet;
  private final Tables tables;
  private final Context context;
  private final RecentSnapshots sheets;

  Dashboard(
      ControlLoop control,
      Proxy proxy,
      Budget budget,
      Fleet fleet,
      Tables tables,
      Context context) {
    this.control = control;
    this.proxy = proxy;
    this.budget = budget;
    this.fleet = fleet;
    this.tables = tables;
    this.context = context;
    sheets = new RecentSnapshots(context.owner(), tables);
  }

  @Override
  public void handle(RoutingContext request) {
    DashboardQuery query = new DashboardQuery(request.queryParams());
    View view =
        EnumUtils.getEnumIgnoreCase(
            View.class, query.text("view").isEmpty() ? "overview" : query.text("view"));
    if (view == null) {
      request
          .response()
          .setStatusCode(400)
          .end("view is one of overview, pool, application and planner\n");
      return;
    }
    Future<@Nullable JsonObject> history =
        view == View.OVERVIEW || view == View.POOL
            ? tables.recorder().fleetHistory(view == View.POOL ? query.pool() : null)
            : Future.succeededFuture();
    sheets
        .of(view.tables())
        .compose(read -> context.executeBlocking(() -> make(view, query, read)))
        .compose(made -> history.map(past -> made.put("history", past).put("node", fleet.name())))
        .compose(this::withServerLimits)
        .compose(made -> context.executeBlocking(made::toBuffer))
        .onSuccess(
            body -> request.response().putHeader("Content-Type", "application/json").end(body))
        .onFailure(request::fail);
  }

  private JsonObject make(View view, DashboardQuery query, Map<String, TableSnapshot> read) {
    DashboardViews views = new DashboardViews(query, read);
    JsonObject made = views.make(view);
    return view == View.PLANNER
        ? made.put("planner", PlannerInputs.of(views, proxy.config(), query.text("server")))
        : made;
  }

  private Future<JsonObject> withServerLimits(JsonObject made) {
    JsonObject planner = made.getJsonObject("planner");
    if (planner == null) {
      return Future.succeededFuture(made);
    }
    return control
        .call(() -> Future.succeededFuture(budget.limitsOf(planner.getString("server"))), context)
        .map(
            known -> {
              known.ifPresent(
                  limits ->
                      planner
                          .getJsonObject("values")
                          .put("max_connections", limits.maxConnections())
                          .put("reserved", limits.reserved()));
              return made;
            });
  }
}
