package io.pgfleet.web;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.console.Problem;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.lang3.ObjectUtils;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/** Merges the nodes' rows for the dashboard, marks each with its problem, and sorts worst first. */
final class DashboardRows {
  private static final List<String> POOL_TROUBLES =
      Stream.of(
              Problem.Kind.LOGIN_FAILING,
              Problem.Kind.PAUSED,
              Problem.Kind.DISABLED,
              Problem.Kind.PINNED,
              Problem.Kind.WAITING)
          .map(Problem.Kind::label)
          .toList();

  private static final Map<String, String> TROUBLE_WORDS =
      Map.of(
          "login_failing",
          "login fails",
          "paused",
          "paused",
          "disabled",
          "disabled",
          "pinned",
          "filled by pins",
          "waiting",
          "clients have waited",
          "server_down",
          "failing",
          "health_login",
          "check refused",
          "failed_over",
          "down, and replaced",
          "two_primaries",
          "second primary, not used");

  private final Map<List<String>, JsonObject> problems = new HashMap<>();
  private final Map<String, JsonObject> failingLogins = new HashMap<>();

  DashboardRows(List<JsonObject> rows) {
    for (JsonObject row : rows) {
      problems.put(List.of(row.getString("kind"), row.getString("subject")), row);
      if (row.getString("kind").equals(Problem.Kind.LOGIN_FAILING.label())
          && row.getString("database") != null) {
        failingLogins.putIfAbsent(row.getString("database"), row);
      }
    }
  }

  static long sum(List<JsonObject> rows, String column) {
    return rows.stream().mapToLong(row -> number(row, column)).sum();
  }

  static long most(List<JsonObject> rows, String column) {
    return rows.stream().mapToLong(row -> number(row, column)).max().orElse(0);
  }

  static long number(JsonObject row, String column) {
    return row.getValue(column) instanceof Number value ? value.longValue() : 0;
  }

  /** Groups the rows by these columns, and sorts the groups by the columns' values. */
  static Stream<List<JsonObject>> groups(List<JsonObject> rows, String... columns) {
    return rows.stream()
        .collect(
            Collectors.groupingBy(
                row -> Stream.of(columns).map(row::getString).collect(Collectors.joining("\0")),
                TreeMap::new,
                Collectors.toList()))
        .values()
        .stream();
  }

  static JsonObject only(JsonObject row, String... columns) {
    JsonObject part = new JsonObject();
    Stream.of(columns).forEach(column -> part.put(column, row.getValue(column)));
    return part;
  }

  static Comparator<JsonObject> largest(String column) {
    return Comparator.comparingLong(row -> -number(row, column));
  }

  private static Comparator<JsonObject> troubledFirst() {
    return Comparator.comparing(row -> Objects.requireNonNullElse(row.getString("severity"), "~"));
  }

  private @Nullable JsonObject problem(Problem.Kind kind, String subject) {
    return problems.get(List.of(kind.label(), subject));
  }

  private static JsonObject with(JsonObject row, @Nullable JsonObject problem) {
    return problem == null
        ? row
        : row.put("trouble", problem.getString("kind"))
            .put("severity", problem.getString("severity"));
  }

  /** Merges each pool's rows. Healthy pools keep a stable order, so that a user can click one. */
  List<JsonObject> pools(List<JsonObject> vitals) {
    return groups(vitals, "database", "user")
        .map(this::pool)
        .map(row -> row.put("state", poolState(row)))
        .sorted(
            troubledFirst()
                .thenComparingLong(
                    row -> row.containsKey("trouble") ? -number(row, "oldest_wait_ms") : 0)
                .thenComparing(row -> number(row, "waiting") == 0)
                .thenComparing(largest("supply")))
        .toList();
  }

  /** The node chooses the page's words for a state, so that the filter finds them. */
  private static String poolState(JsonObject pool) {
    String trouble = pool.getString("trouble", "");
    if (number(pool, "waiting") > 0 && (trouble.isEmpty() || trouble.equals("waiting"))) {
      return "waiting, limited by "
          + Problem.limitInWords(requireNonNullElse(pool.getString("limited_by"), "pool"));
    }
    return TROUBLE_WORDS.getOrDefault(
        trouble, number(pool, "supply") > 0 ? "serving" : "no connections");
  }

  private static String endpointState(JsonObject endpoint) {
    String calm = endpoint.getBoolean("checked") ? "healthy" : "not checked";
    return TROUBLE_WORDS.getOrDefault(
        endpoint.getString("trouble", ""),
        endpoint.containsKey("not_used_because") ? "gets no reads" : calm);
  }

  private JsonObject pool(List<JsonObject> nodes) {
    JsonObject oldest =
        Collections.min(nodes, largest("oldest_wait_ms").thenComparing(largest("waiting")));
    JsonObject pool = only(oldest, "database", "user", "oldest_wait_ms", "limited_by");
    Stream.of("demand", "supply", "waiting", "idle_in_xact", "pinned")
        .forEach(column -> pool.put(column, sum(nodes, column)));
    String database = pool.getString("database");
    List<String> subjects =
        List.of(database + "/" + pool.getString("user"), database, "all databases");
    return with(
        pool,
        POOL_TROUBLES.stream()
            .flatMap(kind -> subjects.stream().map(subject -> problems.get(List.of(kind, subject))))
            .filter(Objects::nonNull)
            .findFirst()
            .orElse(null));
  }

  List<JsonObject> endpoints(List<JsonObject> rows) {
    return groups(rows, "database", "addr")
        .map(this::endpoint)
        .map(row -> row.put("state", endpointState(row)))
        .sorted(
            troubledFirst()
                .thenComparing(row -> row.getValue("not_used_because") == null)
                .thenComparing(largest("stale_connections")))
        .toList();
  }

  private JsonObject endpoint(List<JsonObject> nodes) {
    JsonObject endpoint =
        only(nodes.get(0), "database", "addr")
            .put(
                "role",
                nodes.stream()
                    .map(row -> row.getString("role"))
                    .filter(role -> !role.equals("unknown"))
                    .distinct()
                    .sorted()
                    .collect(Collectors.joining(", ")))
            .put("checked", nodes.stream().anyMatch(row -> row.getValue("healthy") != null))
            .put("in_use", sum(nodes, "in_use"))
            .put("stale_connections", sum(nodes, "stale_connections"));
    if (nodes.stream().anyMatch(row -> row.getValue("lag_ms") != null)) {
      endpoint.put("lag_ms", most(nodes, "lag_ms"));
    }
    if (nodes.stream().anyMatch(row -> row.getValue("reads") != null)) {
      endpoint.put("reads", sum(nodes, "reads"));
    }
    nodes.stream()
        .map(row -> row.getString("not_used_because"))
        .filter(Objects::nonNull)
        .findFirst()
        .ifPresent(why -> endpoint.put("not_used_because", StringUtils.abbreviate(why, 500)));
    String server = endpoint.getString("addr");
    JsonObject problem =
        ObjectUtils.firstNonNull(
            problem(Problem.Kind.FAILED_OVER, server),
            problem(Problem.Kind.TWO_PRIMARIES, server),
            problem(Problem.Kind.SERVER_DOWN, server),
            sum(nodes, "in_use") == 0 ? null : failingLogins.get(endpoint.getString("database")),
            problem(Problem.Kind.HEALTH_LOGIN, server));
    if (problem != null) {
      return with(endpoint, problem).put("error", problem.getString("detail"));
    }
    // A node of an older release reports a failed health check, but lists no problem for it.
    boolean failing =
        nodes.stream()
            .anyMatch(row -> row.getValue("healthy") != null && number(row, "healthy") == 0);
    return failing
        ? endpoint.put("trouble", Problem.Kind.SERVER_DOWN.label()).put("severity", "error")
        : endpoint;
  }

  List<JsonObject> budgets(List<JsonObject> claims) {
    return groups(claims, "server").map(this::budget).sorted(troubledFirst()).toList();
  }

  private JsonObject budget(List<JsonObject> nodes) {
    String server = nodes.get(0).getString("server");
    JsonObject exceeded = problem(Problem.Kind.BUDGET_EXCEEDED, server);
    return with(
        JsonObject.of(
            "server",
            server,
            "budget",
            most(nodes, "budget"),
            "used",
            sum(nodes, "used"),
            "fenced",
            sum(nodes, "fenced") == nodes.size(),
            "nodes",
            new JsonArray(
                nodes.stream()
                    .map(row -> only(row, "node", "used", "demand"))
                    .sorted(Comparator.comparing(row -> row.getString("node")))
                    .toList())),
        exceeded == null ? problem(Problem.Kind.NO_FENCE, server) : exceeded);
  }

  static List<JsonObject> nodes(List<JsonObject> rows) {
    long newest = most(rows, "generation");
    return rows.stream()
        .map(
            row ->
                only(row, "node", "state", "version", "generation", "clients", "servers")
                    .put(
                        "behind",
                        row.getValue("generation") != null && number(row, "generation") < newest))
        .sorted(
            Comparator.<JsonObject, Boolean>comparing(row -> row.getString("state").equals("up"))
                .thenComparing(row -> row.getString("node")))
        .toList();
  }

  /** Sums each numeric column of {@code SHOW READS} over the pools. */
  static JsonObject reads(List<JsonObject> pools) {
    Map<String, Object> counts = new LinkedHashMap<>();
    pools.stream()
        .flatMap(
            pool ->
                pool.fieldNames().stream()
                    .filter(column -> pool.getValue(column) instanceof Number))
        .distinct()
        .forEach(column -> counts.put(column, sum(pools, column)));
    return new JsonObject(counts);
  }
}
