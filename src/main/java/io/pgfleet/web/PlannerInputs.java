package io.pgfleet.web;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/** Collects the fleet's live values for one server, as inputs for the planner. */
final class PlannerInputs {
  private static final int MAX_SERVERS = 100;

  private PlannerInputs() {}

  /** Returns the inputs for the requested server, or else for the one that most databases use. */
  static JsonObject of(DashboardViews tables, Config config, String asked) {
    List<JsonObject> used =
        tables.rows("ENDPOINTS").stream()
            .filter(
                row -> DashboardRows.number(row, "in_use") + DashboardRows.number(row, "reads") > 0)
            .toList();
    List<String> servers =
        DashboardRows.groups(used, "addr")
            .sorted(Comparator.comparingLong(same -> -DashboardRows.sum(same, "in_use")))
            .map(same -> same.get(0).getString("addr"))
            .toList();
    String server = servers.contains(asked) || servers.isEmpty() ? asked : servers.get(0);
    Set<String> databases =
        used.stream()
            .filter(row -> row.getString("addr").equals(server))
            .map(row -> row.getString("database"))
            .collect(Collectors.toSet());
    List<JsonObject> vitals =
        tables.rows("VITALS").stream()
            .filter(row -> databases.contains(row.getString("database")))
            .toList();
    List<JsonObject> pools =
        DashboardRows.groups(vitals, "database", "user").map(same -> same.get(0)).toList();
    List<JsonObject> claims =
        tables.rows("BUDGET").stream()
            .filter(row -> row.getString("server").equals(server))
            .toList();
    int size = mean(config, Settings.DEFAULT_POOL_SIZE, pools);
    return JsonObject.of(
        "server",
        server,
        "servers",
        new JsonArray(servers.stream().limit(MAX_SERVERS).toList()),
        "total",
        servers.size(),
        "values",
        JsonObject.of(
            "instances", tables.rows("NODES").size(),
            "pools", Math.max(1, pools.size()),
            "pool_size", size == 0 ? config.get(Settings.MAX_CLIENT_CONN) : size,
            "reserve_pool_size", mean(config, Settings.RESERVE_POOL_SIZE, pools),
            "connection_budget", DashboardRows.most(claims, "budget"),
            "reserved", 3,
            "direct", config.get(Settings.DIRECT_CONNECTIONS),
            "demand", DashboardRows.sum(vitals, "demand")));
  }

  /** Returns the setting's mean over the pools, rounded up. */
  private static int mean(Config config, Setting<Integer> setting, List<JsonObject> pools) {
    return (int)
        Math.ceil(
            pools.stream()
                .mapToInt(
                    pool -> {
                      Database database = config.database(pool.getString("database"));
                      return database == null
                          ? config.get(setting)
                          : config.get(setting, database, pool.getString("user"));
                    })
                .average()
                .orElse(config.get(setting)));
  }
}
