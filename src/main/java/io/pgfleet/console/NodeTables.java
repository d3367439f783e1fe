package io.pgfleet.console;

import io.pgfleet.budget.Budget;
import io.pgfleet.common.Version;
import io.pgfleet.config.Entry;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.HealthResult;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.Rollouts;
import io.pgfleet.pool.Endpoints;
import io.pgfleet.pool.Pools;
import io.pgfleet.pool.StandbyReport;
import io.pgfleet.proxy.Proxy;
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
import java.util.function.LongSupplier;
import java.util.stream.Stream;

/** A node's own rows of the tables that exist only in a fleet form. */
record NodeTables(
    Snapshots snapshots,
    Proxy proxy,
    Pools pools,
    Budget budget,
    Fleet fleet,
    Rollouts rollouts,
    Lifecycle lifecycle,
    NodeConfig nodeConfig,
    AbsentNodes absent,
    FileWarnings files,
    LongSupplier droppedLogLines) {
  private record Self(
      boolean stopping,
      long generation,
      int clients,
      int servers,
      long droppedLogLines,
      long members,
      int missing,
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

  List<Table> all() {
    TableLayout<Self> self =
        new TableLayout<Self>()
            .text("state", row -> row.stopping ? "draining" : "up")
            .text("version", row -> Version.NUMBER)
            .int8("generation", Self::generation)
            .int4("clients", Self::clients)
            .int4("servers", Self::servers)
            .unseen("dropped_log_lines", Self::droppedLogLines)
            .unseen("members", Self::members)
            .unseen("missing", Self::missing)
            .unseen("unreachable", row -> row.absent.size())
            .unseen("down", row -> Collections.frequency(row.absent.values(), AbsentNodes.DOWN))
            .unseen(
                "drifting_auth_files",
                row -> row.driftingFiles.stream().filter(file -> file.startsWith("auth_")).count())
            .unseen(
                "drifting_certificates",
                row -> row.driftingFiles.stream().filter(file -> file.contains("_tls_")).count())
            .unseen("watch_failures", Self::watchFailures);
    TableLayout<Budget.ServerStatus> shares =
        new TableLayout<Budget.ServerStatus>()
            .text("server", status -> status.claim().address())
            .int4("budget", Budget.ServerStatus::budget)
            .int4("demand", status -> status.claim().demand())
            .int4("granted", status -> status.claim().granted())
            .int4("used", Budget.ServerStatus::used)
            .flag("fenced", status -> status.claim().fenced());
    AbsentRows absentRows = new AbsentRows(fleet, budget, absent);
    return List.of(
        Table.of("NODES", self, this::self, List::of)
            .inFleet(FleetForm.LISTED.withAbsent(absentRows::ofNodes)),
        Table.of("BUDGET", shares, budget::statuses)
            .inFleet(FleetForm.NODE_SECOND.withAbsent(absentRows::ofBudget)),
        endpoints(),
        config(),
        history());
  }

  private Future<Self> self() {
    return snapshots
        .slices()
        .map(pools.withStandbys(), pool -> pool.slots().size())
        .map(counts -> self(counts.stream().mapToInt(Integer::intValue).sum()));
  }

  private Self self(int servers) {

    return new Self(
        lifecycle.stopping() != null,
        generation(),
        proxy.clientLimits.pooled(),
        servers,
        droppedLogLines.getAsLong(),
        fleet.heardMembers().size(),
        fleet.missingSeeds().size(),
        absent.reported(),
        files.drift().keySet(),
        files.watchFailures().get().size());
  }

  private long generation() {
    return rollouts.history().head().number();
  }

  private Table endpoints() {
    TableLayout<Place> layout =
        new TableLayout<Place>()
            .text("database", place -> place.row.database())
            .text("addr", place -> place.row.address())
            .text(
                "role",
                place ->
                    place.row.finding().state() == HealthResult.State.DOWN
                        ? "unknown"
                        : place.row.finding().role())
            .number(
                "healthy",
                Column.Type.INT4,
                place ->
                    switch (place.row.finding().state()) {
                      case UNASKED -> null;
                      case UP -> 1L;
                      case REFUSING, DOWN -> 0L;
                    })
            .int8("generation", Place::generation)
            .int4("stale_connections", place -> place.row.stale())
            .int8("converged_ms", place -> place.row.convergedMillis())
            .flag("in_use", place -> place.row.inUse())
            .text("missing", place -> place.row.finding().missing())
            .int8(
                "lag_ms",
                place ->
                    place.standby().map(StandbyReport::lag).map(Duration::toMillis).orElse(null))
            .int8("reads", place -> place.standby().map(StandbyReport::reads).orElse(null))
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
    return Table.of("ENDPOINTS", layout, this::places, Places::sorted)
        .inFleet(FleetForm.NODE_SECOND);
  }

  private Future<Places> places() {

    long generation = generation();
    return snapshots
        .slices()
        .map(pools.databases(), name -> pools.endpoints(name))
        .map(rows -> new Places(rows, generation));
  }

  private Table config() {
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
            () -> {
              Generation pushed = rollouts.history().head();
              return Future.succeededFuture(
                  () -> Stream.concat(layout.rows(settings()).stream(), contents(pushed)).toList());
            })
        .inFleet(FleetForm.NODE_SECOND.arrangedBy(Merge::settings));
  }

  private List<Sourced> settings() {
    Map<String, String> origins = nodeConfig.origins();
    return Entry.all(proxy.config()).values().stream()
        .map(entry -> new Sourced(entry, origins.getOrDefault(entry.key(), "default")))
        .toList();
  }

  /** Returns a row for each file's content. The merge turns its digest into a version. */
  private Stream<JsonObject> contents(Generation pushed) {
    return nodeConfig.fileDigests().entrySet().stream()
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

  private Table history() {
    TableLayout<Past> layout =
        new TableLayout<Past>()
            .int8("generation", past -> past.generation.number())
            .text("hash", past -> past.generation.hash().substring(0, 12))
            .text("author", past -> past.generation.author())
            .text("time", past -> SocketTables.time(past.generation.time()))
            .text("change", past -> String.join("\n", past.generation.change()))
            .flag("current", Past::current);
    return Table.of(
            "HISTORY",
            layout,
            () ->
                rollouts.history().generations().stream()
                    .map(each -> new Past(each, each.number() == generation()))
                    .toList())
        .inFleet(
            FleetForm.NODE_SECOND.arrangedBy(
                (rows, nodes) ->
                    Merge.alike(
                        rows, nodes, Comparator.comparing(row -> row.getLong("generation")))));
  }
}
