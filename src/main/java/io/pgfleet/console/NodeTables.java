package io.pgfleet.console;

import io.pgfleet.budget.Budget;
import io.pgfleet.config.Database;
import io.pgfleet.config.Entry;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.Member;
import io.pgfleet.pool.Endpoints;
import io.pgfleet.pool.Pools;
import io.pgfleet.pool.StandbyReport;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** A node's own rows of the tables that exist only in a fleet form. */
final class NodeTables {
  private record Self(
      boolean stopping,
      long generation,
      int clients,
      int servers,
      long droppedLogLines,
      long members,
      Map<String, String> absent,
      Set<String> driftingFiles,
      int watchFailures) {}

  private record Places(List<List<Endpoints.Row>> databases, long generation) {
    List<Place> sorted() {
      List<Endpoints.Row> rows = new ArrayList<>(databases.size());
      databases.forEach(ofOne -> ofOne.forEach(rows::add));
      rows.sort(Comparator.comparing(Endpoints.Row::database));
      return new MappedList<>(rows, row -> new Place(row, generation));
    }
  }

  private record Place(Endpoints.Row row, long generation) {
    Optional<StandbyReport> standby() {
      return Optional.ofNullable(row.standby());
    }
  }

  private record Sourced(Entry entry, String source) {}

  private record Past(Generation generation, boolean current) {}

  private NodeTables() {}

  static List<Table> all() {
    TableLayout<Self> self =
        new TableLayout<Self>()
            .text("state", row -> row.stopping ? "draining" : "up")
            .text("version", row -> Version.NUMBER)
            .number("generation", Column.Type.INT8, Self::generation)
            .int4("clients", Self::clients)
            .int4("servers", Self::servers)
            .unseen("dropped_log_lines", Self::droppedLogLines)
            .unseen("members", Self::members)
            .unseen("unreachable", row -> row.absent.size())
            .unseen("down", row -> Collections.frequency(row.absent.values(), AbsentNodes.DOWN))
            .unseen(
                "drifting_auth_files",
                row -> row.driftingFiles.stream().filter(file -> file.startsWith("auth_")).count())
            .unseen(
                "drifting_certificates",
                row -> row.driftingFiles.stream().filter(file -> file.contains("_tls_")).count())
            .unseen("watch_failures", Self::watchFailures);
    TableLayout<Budget.ServerStatus> budget =
        new TableLayout<Budget.ServerStatus>()
            .text("server", standing -> standing.claim().address())
            .int4("budget", Budget.ServerStatus::budget)
            .int4("demand", standing -> standing.claim().demand())
            .int4("granted", standing -> standing.claim().granted())
            .int4("used", Budget.ServerStatus::used)
            .flag("fenced", standing -> standing.claim().fenced());
    return List.of(
        Table.of("NODES", self, NodeTables::self, List::of).inFleet(FleetForm.LISTED),
        Table.of("BUDGET", budget, components -> components.budget().statuses())
            .inFleet(FleetForm.NODE_SECOND),
        endpoints(),
        config(),
        history());
  }

  private static Future<Self> self(Snapshots node) {
    return node.serverCounts().map(servers -> self(node.parts(), servers.total()));
  }

  private static Self self(NodeComponents components, int servers) {
    List<Member> members = components.fleet().members();
    return new Self(
        components.node().stopping() != null,
        generation(components),
        components.proxy().clientLimits().total()
            - components.proxy().clientLimits().ofDatabase(Database.CONSOLE),
        servers,
        components.node().droppedLogLines(),
        members.stream().filter(Member::isHeard).count(),
        AbsentNodes.of(components),
        FileDrift.of(components).keySet(),
        components.node().watchFailures().size());
  }

  private static long generation(NodeComponents components) {
    return components.node().rollouts().history().head().number();
  }

  private static Table endpoints() {
    TableLayout<Place> layout =
        new TableLayout<Place>()
            .text("database", place -> place.row.database())
            .text("addr", place -> place.row.address())
            .text("role", place -> place.row.finding().role())
            .number(
                "healthy",
                Column.Type.INT4,
                place ->
                    switch (place.row.finding().state()) {
                      case UNASKED -> null;
                      case UP -> 1L;
                      case REFUSING, DOWN -> 0L;
                    })
            .number("generation", Column.Type.INT8, Place::generation)
            .int4("stale_connections", place -> place.row.stale())
            .number("converged_ms", Column.Type.INT8, place -> place.row.convergedMillis())
            .flag("in_use", place -> place.row.inUse())
            .text("missing", place -> place.row.finding().missing())
            .number(
                "lag_ms",
                Column.Type.INT8,
                place ->
                    place.standby().map(StandbyReport::lag).map(Duration::toMillis).orElse(null))
            .number(
                "reads",
                Column.Type.INT8,
                place -> place.standby().map(StandbyReport::reads).orElse(null))
            .number(
                "read_percent",
                Column.Type.INT4,
                place ->
                    place
                        .standby()
                        .map(each -> 100 * each.reads() / Math.max(1, each.allReads()))
                        .orElse(null))
            .text(
                "not_used_because",
                place -> place.standby().map(StandbyReport::objection).orElse(null));
    return Table.of("ENDPOINTS", layout, NodeTables::places, Places::sorted)
        .inFleet(FleetForm.NODE_SECOND);
  }

  private static Future<Places> places(Snapshots node) {
    Pools pools = node.parts().pools();
    long generation = generation(node.parts());
    return node.slices()
        .map(pools.databases(), name -> pools.endpoints(name))
        .map(rows -> new Places(rows, generation));
  }

  private static Table config() {
    TableLayout<Sourced> layout =
        new TableLayout<Sourced>()
            .text("key", setting -> setting.entry.key())
            .text("value", setting -> setting.entry.shown())
            .text("source", Sourced::source)
            // Until the rows are merged, it says whether a difference would be drift.
            .flag(
                "drift",
                setting ->
                    Settings.global(setting.entry.key())
                        .filter(known -> known.is(Setting.Trait.NODE))
                        .isEmpty());
    return new Table(
            "CONFIG",
            layout.columns(),
            node -> {
              NodeComponents components = node.parts();
              Generation pushed = components.node().rollouts().history().head();
              return Future.succeededFuture(
                  () ->
                      Stream.concat(
                              layout.rows(settings(components)).stream(),
                              contents(components, pushed))
                          .toList());
            })
        .inFleet(FleetForm.NODE_SECOND.arrangedBy(Merge::settings));
  }

  private static List<Sourced> settings(NodeComponents components) {
    Map<String, String> origins = components.node().origins();
    return Entry.all(components.config()).values().stream()
        .map(entry -> new Sourced(entry, origins.getOrDefault(entry.key(), "default")))
        .toList();
  }

  /** A row for what each file holds. The merge turns its digest into a version. */
  private static Stream<JsonObject> contents(NodeComponents components, Generation pushed) {
    return components.node().fileDigests().entrySet().stream()
        .map(
            file ->
                JsonObject.of(
                    "key",
                    file.getKey() + " content",
                    "value",
                    "",
                    "source",
                    pushed.content().users().containsKey(file.getKey())
                        ? "generation " + pushed.number()
                        : "file",
                    "drift",
                    0,
                    Merge.DIGEST,
                    file.getValue()));
  }

  private static Table history() {
    TableLayout<Past> layout =
        new TableLayout<Past>()
            .number("generation", Column.Type.INT8, past -> past.generation.number())
            .text("hash", past -> past.generation.hash().substring(0, 12))
            .text("author", past -> past.generation.author())
            .text("time", past -> SocketTables.time(past.generation.time()))
            .text("change", past -> String.join("\n", past.generation.change()))
            .flag("current", Past::current);
    return Table.of(
            "HISTORY",
            layout,
            components ->
                components.node().rollouts().history().generations().stream()
                    .map(each -> new Past(each, each.number() == generation(components)))
                    .toList())
        .inFleet(
            FleetForm.NODE_SECOND.arrangedBy(
                (rows, nodes) ->
                    Merge.alike(
                        rows, nodes, Comparator.comparing(row -> row.getLong("generation")))));
  }
}
