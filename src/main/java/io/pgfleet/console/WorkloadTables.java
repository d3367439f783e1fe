package io.pgfleet.console;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.config.ValueType;
import io.pgfleet.pool.Pool;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.client.Activity;
import io.pgfleet.sql.SessionStateKind;
import io.pgfleet.stats.ApplicationKey;
import io.pgfleet.stats.ApplicationTable;
import io.pgfleet.stats.ApplicationTotals;
import io.pgfleet.stats.QueryLimit;
import io.pgfleet.stats.QueryTotals;
import io.pgfleet.stats.ShapeTable;
import io.vertx.core.Future;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The tables that show who holds the pools, and with which statements. */
record WorkloadTables(ControlLoop control, Snapshots snapshots, Proxy proxy, EventLog log) {
  private static final Comparator<ApplicationTotals> BUSIEST_FIRST =
      Comparator.<ApplicationTotals>comparingInt(row -> row.holding)
          .thenComparingInt(row -> row.waiting)
          .thenComparingLong(row -> row.held + row.waited)
          .reversed();

  private record Application(ApplicationTotals totals, int cap, @Nullable String limitedBy) {}

  private record Held(
      List<ApplicationTotals> rows, Map<Pool.Key, String> bottlenecks, Config config) {}

  List<Table> all() {
    return List.of(activity(), applications(), queries(), limits(), events());
  }

  private Table activity() {
    TableLayout<Activity> layout =
        new TableLayout<Activity>()
            .text("database", row -> row.application().database())
            .text("user", row -> row.application().user())
            .text("application_name", row -> row.application().name())
            .text("addr", row -> row.clientId() == 0 ? null : SocketTables.host(row.remote()))
            .int8("id", row -> row.clientId() == 0 ? null : row.clientId())
            .text("login_user", Activity::login)
            .int4("backend_pid", Activity::backendPid)
            .text("state", Activity::state)
            .millis("held_ms", Activity::heldNanos)
            .millis("xact_ms", Activity::transactionNanos)
            .millis("query_ms", Activity::queryNanos)
            .text("query", row -> row.shape() == null ? null : row.shape().text())
            .text(
                "query_id",
                row -> row.shape() == null ? null : Objects.toString(row.shape().id, null))
            .text("pinned", row -> row.pins().isEmpty() ? null : SessionStateKind.list(row.pins()));
    return Table.of(
            "ACTIVITY",
            layout,
            () ->
                control
                    .when(proxy.activity())
                    .compose(
                        held ->
                            snapshots
                                .ofEachPool(proxy::abandoned)
                                .map(
                                    left ->
                                        Stream.concat(
                                            held.stream(), left.stream().flatMap(List::stream)))),
            rows -> rows.sorted(Comparator.comparingLong(Activity::heldNanos).reversed()).toList())
        .inFleet(FleetForm.LISTED.rankedBy("held_ms"));
  }

  private Table applications() {
    TableLayout<Application> layout =
        new TableLayout<Application>()
            .text("database", row -> row.totals.key.database())
            .text("user", row -> row.totals.key.user())
            .text("application_name", row -> row.totals.key.name())
            .int4("clients", row -> row.totals.clients)
            .int4("held", row -> row.totals.holding)
            .int4("waiting", row -> row.totals.waiting)
            .int8("xact_count", row -> row.totals.transactions)
            .millis("held_ms", row -> row.totals.held)
            .millis("idle_in_xact_ms", row -> row.totals.idleInTransaction)
            .millis("wait_ms", row -> row.totals.waited)
            .millis("oldest_wait_ms", row -> row.totals.longestWait)
            .int4("pool_size", Application::cap)
            .text("limited_by", Application::limitedBy);
    return Table.of("APPLICATIONS", layout, this::held, WorkloadTables::applications)
        .inFleet(
            FleetForm.mergedBy("database", "user", "application_name")
                .rankedBy("held", "waiting", "held_ms"));
  }

  private Future<Held> held() {
    return control
        .when(proxy.applications())
        .compose(
            rows ->
                snapshots
                    .ofEachPool(
                        pool ->
                            Map.entry(
                                pool.key(), pool.waiting() == 0 ? "" : pool.bottleneckOfQueue()))
                    .map(
                        pools ->
                            new Held(
                                rows,
                                pools.stream()
                                    .filter(pool -> !pool.getValue().isEmpty())
                                    .collect(
                                        Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue)),
                                proxy.config())));
  }

  private static List<Application> applications(Held held) {
    Map<ApplicationKey, ApplicationTotals> merged = new HashMap<>();
    held.rows.forEach(row -> merged.merge(row.key, row, ApplicationTotals::add));
    Map<ApplicationKey, ApplicationTotals> kept = new LinkedHashMap<>();
    for (ApplicationTotals row : merged.values().stream().sorted(BUSIEST_FIRST).toList()) {
      ApplicationKey key = kept.size() < ApplicationTable.MAX_ROWS ? row.key : row.key.other();
      kept.computeIfAbsent(key, ApplicationTotals::new).add(row);
    }
    return kept.values().stream()
        .map(
            row ->
                new Application(
                    row,
                    held.config.application(row.key.name()).get(Settings.APPLICATION_POOL_SIZE),
                    limitedBy(row, held)))
        .toList();
  }

  private static @Nullable String limitedBy(ApplicationTotals row, Held held) {
    String pool =
        held.bottlenecks.getOrDefault(new Pool.Key(row.key.database(), row.key.user()), "pool");
    if (row.waiting == 0) {
      return null;
    }
    return row.capped > 0 && !pool.equals("pause") ? "application" : pool;
  }

  private Table queries() {
    TableLayout<QueryTotals> layout =
        new TableLayout<QueryTotals>()
            .text("database", QueryTotals::database)
            .text("query", QueryTotals::query)
            .int8("calls", QueryTotals::calls)
            .millis("total_ms", QueryTotals::nanos)
            .millis("max_ms", QueryTotals::maxNanos)
            .int8("errors", QueryTotals::errors)
            .text("read", QueryTotals::read)
            .text("query_id", row -> Objects.toString(row.id(), null));
    return Table.of(
            "QUERIES", layout, () -> control.when(proxy.queries()), WorkloadTables::heaviest)
        .inFleet(FleetForm.mergedBy("database", "query", "query_id").rankedBy("total_ms"));
  }

  private static List<QueryTotals> heaviest(List<Supplier<QueryTotals>> rows) {
    List<QueryTotals> all = merged(rows.stream().map(Supplier::get));
    return merged(
        IntStream.range(0, all.size())
            .mapToObj(i -> i < ShapeTable.MAX_ROWS ? all.get(i) : all.get(i).asOther()));
  }

  private static List<QueryTotals> merged(Stream<QueryTotals> rows) {
    return rows
        .collect(
            Collectors.toMap(
                row -> Arrays.asList(row.database(), row.id()), row -> row, QueryTotals::plus))
        .values()
        .stream()
        .sorted(Comparator.comparingLong(QueryTotals::nanos).reversed())
        .toList();
  }

  private Table limits() {
    TableLayout<QueryLimit> layout =
        new TableLayout<QueryLimit>()
            .text("query_id", limit -> limit.id.toString())
            .text("query", QueryLimit::query)
            .int4("max_running", limit -> limit.terms().maxRunning())
            .int4("running", QueryLimit::running)
            .int8("refused", QueryLimit::refused)
            .text(
                "expires",
                limit ->
                    limit.terms().expiresMillis() == 0
                        ? null
                        : SocketTables.time(limit.terms().expiresMillis()))
            .text("author", limit -> limit.terms().author());
    return Table.offLoop("LIMITS", layout, () -> proxy.queryLimits.all())
        .inFleet(FleetForm.mergedBy("query_id"));
  }

  private Table events() {
    TableLayout<EventLog.Event> layout =
        new TableLayout<EventLog.Event>()
            .text("time", event -> SocketTables.time(event.epochMillis()))
            .text("node", EventLog.Event::node)
            .text("kind", event -> ValueType.spell(event.kind()).replace('-', '_'))
            .text("detail", EventLog.Event::detail)
            .int8("epoch_ms", EventLog.Event::epochMillis);
    return Table.offLoop("EVENTS", layout, log::all).inFleet(FleetForm.LISTED.sortedBy("epoch_ms"));
  }
}
