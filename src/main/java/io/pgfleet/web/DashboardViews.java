package io.pgfleet.web;

import static io.pgfleet.web.DashboardQuery.PAGE;
import static io.pgfleet.web.DashboardQuery.SHORT_PAGE;
import static io.pgfleet.web.DashboardRows.groups;
import static io.pgfleet.web.DashboardRows.largest;
import static io.pgfleet.web.DashboardRows.most;
import static io.pgfleet.web.DashboardRows.only;
import static io.pgfleet.web.DashboardRows.sum;
import static java.util.Objects.requireNonNullElse;

import io.pgfleet.console.CommandTokenizer;
import io.pgfleet.console.FleetHealth;
import io.pgfleet.console.PoolHistory;
import io.pgfleet.console.TableSnapshot;
import io.pgfleet.stats.ShapeTable;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Builds the content of one dashboard view from the fleet's tables. It runs on a worker. */
final class DashboardViews {

  /** The dashboard's views. Each reads the heading's tables and some tables of its own. */
  enum View {
    OVERVIEW,
    POOL,
    APPLICATION,
    PLANNER;

    List<String> tables() {
      Stream<String> own =
          switch (this) {
            case OVERVIEW -> Stream.of("BUDGET", "ENDPOINTS", "HAZARDS", "READS", "EVENTS");
            case POOL -> Stream.of("APPLICATIONS", "QUERIES", "ENDPOINTS", "READS", "EVENTS");
            case APPLICATION -> Stream.of("APPLICATIONS", "ACTIVITY", "QUERIES");
            case PLANNER -> Stream.of("BUDGET", "ENDPOINTS");
          };
      return Stream.concat(Stream.of("PROBLEMS", "NODES", "VITALS"), own).toList();
    }
  }

  private final DashboardQuery query;
  private final Map<String, TableSnapshot> sheets;
  private final DashboardRows joined;
  private final long now = System.currentTimeMillis();
  private final JsonObject view = new JsonObject();

  DashboardViews(DashboardQuery query, Map<String, TableSnapshot> sheets) {
    this.query = query;
    this.sheets = sheets;
    joined = new DashboardRows(rows("PROBLEMS"));
  }

  JsonObject make(View wanted) {
    heading();
    return switch (wanted) {
      case OVERVIEW -> overview();
      case POOL -> pool();
      case APPLICATION -> application();
      case PLANNER -> view;
    };
  }

  private TableSnapshot sheet(String table) {
    return Objects.requireNonNull(sheets.get(table));
  }

  List<JsonObject> rows(String table) {
    return sheet(table).rows();
  }

  /** Returns the table's rows in which these columns equal the query's parameters. */
  private List<JsonObject> rows(String table, String... columns) {
    return rows(table).stream().filter(row -> query.matches(row, columns)).toList();
  }

  private void list(String name, String table, int size, List<JsonObject> rows) {
    view.put(name, query.page(name, rows, size, sheet(table)));
  }

  private void heading() {
    List<JsonObject> nodes = rows("NODES");
    view.put("now_ms", now)
        .put("verdict", FleetHealth.headline(rows("PROBLEMS")))
        .put(
            "figures",
            JsonObject.of(
                    "nodes",
                    nodes.size() + most(nodes, "missing"),
                    "idle_in_xact",
                    sum(rows("VITALS"), "idle_in_xact"),
                    "up",
                    nodes.stream().filter(node -> node.getString("state").equals("up")).count(),
                    "clients",
                    sum(nodes, "clients"),
                    "servers",
                    sum(nodes, "servers"),
                    "waiting",
                    sum(rows("VITALS"), "waiting"),
                    "oldest_wait_ms",
                    most(rows("VITALS"), "oldest_wait_ms"),
                    "generation",
                    most(nodes, "generation"),
                    "missing",
                    new JsonArray(sheet("VITALS").warnings()))
                .put("pinned", sum(rows("VITALS"), "pinned")));
    list("problems", "PROBLEMS", SHORT_PAGE, rows("PROBLEMS"));
  }

  private JsonObject overview() {
    list("pools", "VITALS", PAGE, query.filtered(joined.pools(rows("VITALS"))));
    list("budget", "BUDGET", SHORT_PAGE, joined.budgets(rows("BUDGET")));
    list("nodes", "NODES", PAGE, DashboardRows.nodes(rows("NODES")));
    list(
        "hazards",
        "HAZARDS",
        SHORT_PAGE,
        query.filtered(rows("HAZARDS")).stream()
            .sorted(largest("pinned").thenComparing(largest("count")))
            .toList());
    endpoints(query.filtered(joined.endpoints(rows("ENDPOINTS"))));
    reads(rows("READS"));
    events(rows("EVENTS"));
    return view;
  }

  private JsonObject pool() {
    list("pools", "VITALS", PAGE, joined.pools(rows("VITALS", "database", "user")));
    list("applications", "APPLICATIONS", PAGE, rows("APPLICATIONS", "database", "user"));
    list("queries", "QUERIES", SHORT_PAGE, rows("QUERIES", "database"));
    endpoints(joined.endpoints(rows("ENDPOINTS", "database")));
    reads(rows("READS", "database", "user"));
    String name = query.text("database") + "/" + query.text("user");
    events(
        rows("EVENTS").stream()
            .filter(event -> name.equals(requireNonNullElse(EventStory.poolOf(event), name)))
            .toList());
    return view;
  }

  private JsonObject application() {
    List<JsonObject> held = rows("ACTIVITY", "database", "user", "application_name");
    list(
        "applications",
        "APPLICATIONS",
        PAGE,
        rows("APPLICATIONS", "database", "user", "application_name"));
    list("statements", "ACTIVITY", SHORT_PAGE, statements(held));
    list("clients", "ACTIVITY", PAGE, held.stream().map(DashboardViews::withCommand).toList());
    String name = query.text("application_name");
    // The (other) row stands for many applications, so it gets no kill command.
    return name.equals(ShapeTable.OTHER)
        ? view
        : view.put(
            "command",
            "FLEET KILL_CLIENTS application_name = " + CommandTokenizer.quote(name) + ";");
  }

  private static JsonObject withCommand(JsonObject held) {
    JsonObject client =
        only(
            held,
            "node",
            "addr",
            "id",
            "backend_pid",
            "state",
            "held_ms",
            "xact_ms",
            "query",
            "pinned");
    String node = held.getString("node");
    return held.getValue("id") == null
        ? client
        : client.put(
            "command",
            "FLEET KILL_CLIENT %s %d;"
                .formatted(
                    node.matches("\\w[\\w.:@-]*") ? node : CommandTokenizer.quote(node),
                    held.getLong("id")));
  }

  /** Groups held connections by their latest statement, and adds that shape's database totals. */
  private List<JsonObject> statements(List<JsonObject> held) {
    Map<String, JsonObject> totals =
        rows("QUERIES", "database").stream()
            .collect(
                Collectors.toMap(
                    row -> row.getString("query"), row -> row, (first, second) -> first));
    return groups(held, "query", "query_id")
        .map(
            same ->
                only(
                        totals.getOrDefault(same.get(0).getString("query"), new JsonObject()),
                        "calls",
                        "total_ms",
                        "max_ms",
                        "errors",
                        "read")
                    .put("query", same.get(0).getString("query"))
                    .put("query_id", same.get(0).getString("query_id"))
                    .put("held", same.size())
                    .put("held_ms", most(same, "held_ms")))
        .sorted(largest("held"))
        .toList();
  }

  private void endpoints(List<JsonObject> endpoints) {
    Map<String, Long> plain =
        rows("READS").stream()
            .collect(
                Collectors.toMap(
                    row -> row.getString("database"), row -> row.getLong("plain"), Long::sum));
    for (JsonObject endpoint : endpoints) {
      long all = plain.getOrDefault(endpoint.getString("database"), 0L);
      if (all > 0 && endpoint.containsKey("reads")) {
        endpoint.put("read_percent", Math.min(100, 100 * endpoint.getLong("reads") / all));
      }
    }
    list("endpoints", "ENDPOINTS", PAGE, endpoints);
  }

  private void reads(List<JsonObject> pools) {
    view.put(
        "reads",
        JsonObject.of(
            "counts",
            DashboardRows.reads(pools),
            "missing",
            new JsonArray(sheet("READS").warnings())));
  }

  private void events(List<JsonObject> oldestFirst) {
    EventStory story = new EventStory(oldestFirst);
    list("events", "EVENTS", SHORT_PAGE, query.filtered(story.rows(false)));
    list("routine", "EVENTS", SHORT_PAGE, query.filtered(story.rows(true)));
    view.put("marks", story.marks(now - PoolHistory.KEPT.toMillis()));
  }
}
