package io.pgfleet.console;

import static java.util.Objects.requireNonNull;

import io.pgfleet.budget.Budget;
import io.pgfleet.fleet.Answers;
import io.pgfleet.fleet.Documents;
import io.pgfleet.fleet.Member;
import io.vertx.core.Future;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Every table, as this node has it and as the whole fleet has it. */
public final class Tables {
  private static final String TOPIC = "table";

  /** A node that has not answered by then is named instead of waited for. */
  public static final Duration PATIENCE = Duration.ofMillis(900);

  private static final Column NODE = new Column("node", Column.Type.TEXT);

  /** The tables whose fleet form has one row for each value of these columns. */
  private static final Map<String, List<String>> MERGED =
      Map.of(
          "POOLS",
          List.of("database", "user"),
          "STATS",
          List.of("database"),
          "HAZARDS",
          List.of("database", "user", "application_name", "kind"));

  private static final Set<String> LISTED =
      Set.of("CLIENTS", "SERVERS", "DNS_HOSTS", "DATABASES", "VITALS", "DISCONNECTS");

  private static final Set<String> NODE_SECOND = Set.of("BUDGET", "ENDPOINTS", "CONFIG", "HISTORY");

  private final Parts parts;
  private final Map<String, Table> local =
      byName(
          Stream.of(
                  PoolTables.all(),
                  SocketTables.all(),
                  SettingTables.all(),
                  ProcessTables.all(),
                  VitalTables.all())
              .flatMap(List::stream));
  private final Map<String, Table> fleet =
      byName(
          Stream.concat(
              NodeTables.all().stream(),
              local.values().stream()
                  .filter(
                      table -> MERGED.containsKey(table.name()) || LISTED.contains(table.name()))));

  public Tables(Parts parts) {
    this.parts = parts;
    parts
        .fleet()
        .requests()
        .answer(
            TOPIC,
            request -> {
              Table table = fleet.get(request.getString("name"));
              return table == null
                  ? Future.failedFuture("its release does not have this table")
                  : table
                      .reader()
                      .apply(parts)
                      .map(sheet -> JsonObject.of("rows", new JsonArray(sheet.rows())));
            });
  }

  private static Map<String, Table> byName(Stream<Table> tables) {
    return tables.collect(
        Collectors.toMap(Table::name, table -> table, (first, second) -> first, TreeMap::new));
  }

  public Set<String> localNames() {
    return local.keySet();
  }

  public Set<String> fleetNames() {
    return fleet.keySet();
  }

  /** Whether the fleet form adds nodes up, unless it is asked for by node. */
  public static boolean isMerged(String name) {
    return MERGED.containsKey(name);
  }

  /** This node's rows, also of a table that the console shows only for the fleet. */
  public Future<Sheet> local(String name) {
    return requireNonNull(local.getOrDefault(name, fleet.get(name))).reader().apply(parts);
  }

  public Future<Sheet> fleet(String name, boolean byNode) {
    List<Column> columns = new ArrayList<>(requireNonNull(fleet.get(name)).columns());
    List<String> keys = byNode ? null : MERGED.get(name);
    if (keys == null) {
      columns.add(NODE_SECOND.contains(name) ? 1 : 0, NODE);
    }
    return parts
        .fleet()
        .requests()
        .askAll(TOPIC, JsonObject.of("name", name), PATIENCE)
        .map(
            answers -> {
              List<JsonObject> rows = new ArrayList<>();
              answers
                  .given()
                  .forEach(
                      (member, answer) ->
                          Documents.objects(answer.getJsonArray("rows"))
                              .forEach(row -> rows.add(row.put(NODE.name(), member.name()))));
              rows.addAll(absent(name, answers));
              List<JsonObject> shown =
                  switch (name) {
                    case "CONFIG" -> Merge.settings(rows, answers.given().size());
                    case "HISTORY" ->
                        Merge.alike(
                            rows,
                            answers.given().size(),
                            Comparator.comparing(row -> row.getLong("generation")));
                    default -> keys == null ? rows : Merge.by(keys, rows);
                  };
              return new Sheet(
                  columns,
                  shown,
                  Stream.concat(
                          answers.complaints().stream(),
                          parts.host().rollouts().divergence().stream())
                      .toList());
            });
  }

  /** What is known without their help of the nodes that did not answer. */
  private List<JsonObject> absent(String table, Answers answers) {
    List<Budget.Unreachable> fenced =
        parts.budget().unreachable().stream()
            .filter(
                node ->
                    answers.given().keySet().stream()
                        .noneMatch(member -> member.tag() == node.tag()))
            .toList();
    if (table.equals("BUDGET")) {
      // One that has only just gone silent still has its last claim.
      Stream<Budget.Unreachable> silent =
          parts.fleet().others().stream()
              .filter(
                  claim ->
                      answers.failed().keySet().stream()
                              .anyMatch(member -> member.tag() == claim.tag())
                          && fenced.stream().noneMatch(node -> node.tag() == claim.tag()))
              .map(
                  claim ->
                      new Budget.Unreachable(
                          claim.address(), claim.tag(), claim.demand() > 0, claim.used()));
      return Stream.concat(fenced.stream(), silent)
          .map(
              node ->
                  JsonObject.of(
                      "server",
                      node.server(),
                      "node",
                      Member.nameOf(parts.fleet().members(), node.tag()),
                      "used",
                      node.used(),
                      "fenced",
                      parts.budget().claims().stream()
                              .anyMatch(own -> own.address().equals(node.server()) && own.fenced())
                          ? 1
                          : 0))
          .toList();
    }
    Stream<String> names =
        Stream.concat(
            answers.failed().keySet().stream().map(Member::name),
            fenced.stream().map(node -> Member.nameOf(parts.fleet().members(), node.tag())));
    return table.equals("NODES")
        ? names.distinct().map(name -> JsonObject.of("node", name, "state", "unreachable")).toList()
        : List.of();
  }
}
