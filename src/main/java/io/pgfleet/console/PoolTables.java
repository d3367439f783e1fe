package io.pgfleet.console;

import io.pgfleet.config.Database;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.ValueType;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.PoolSettings;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.server.SocketView;
import io.pgfleet.stats.LatencyKind;
import io.pgfleet.stats.Stat;
import io.pgfleet.stats.Traffic;
import io.vertx.core.Future;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** {@code SHOW POOLS}, and the tables of traffic. */
record PoolTables(
    Snapshots snapshots, Proxy proxy, Supplier<Supplier<Map<String, Traffic>>> counters) {
  /** A pool's counts of connections by state. The console's own pool has no settings. */
  private record Row(
      Pool.Key key,
      @Nullable PoolSettings settings,
      int clients,
      int waiting,
      Map<String, Long> servers,
      long waitMicros) {
    long count(String state) {
      return servers.getOrDefault(state, 0L);
    }
  }

  /** A counter's name in STATS, in its average there, in STATS_TOTALS and in TOTALS. */
  private record Names(Stat stat, String total, String average, String bare, String summed) {
    Names(Stat stat, String name) {
      this(stat, name, name, name, name);
    }
  }

  /** This prefix names the hidden column by which an average time is weighted. */
  static final String WEIGHT = "weight_";

  private static final List<Names> COUNTERS =
      List.of(
          new Names(Stat.SERVER_ASSIGNMENTS, "server_assignment_count"),
          new Names(Stat.TRANSACTIONS, "xact_count"),
          new Names(Stat.QUERIES, "query_count"),
          new Names(Stat.BYTES_RECEIVED, "received", "recv", "bytes_received", "client_bytes"),
          new Names(Stat.BYTES_SENT, "sent", "sent", "bytes_sent", "server_bytes"),
          new Names(Stat.TRANSACTION_NANOS, "xact_time"),
          new Names(Stat.QUERY_NANOS, "query_time"),
          new Names(Stat.WAIT_NANOS, "wait_time"),
          parses(Stat.CLIENT_PARSES, "client_parse_count"),
          parses(Stat.SERVER_PARSES, "server_parse_count"),
          parses(Stat.BINDS, "bind_count"));

  private static Names parses(Stat stat, String name) {
    return new Names(stat, name, name, name, "ps_" + name);
  }

  List<Table> all() {
    TableLayout<Map.Entry<String, Traffic>> stats = byDatabase();
    TableLayout<Map.Entry<String, Traffic>> totals = byDatabase();
    TableLayout<Map.Entry<String, Traffic>> averages = byDatabase();
    for (Names names : COUNTERS) {
      stats.number(
          "total_" + names.total, Column.Type.NUMERIC, row -> row.getValue().total(names.stat));
      totals.number(names.bare, Column.Type.NUMERIC, row -> row.getValue().total(names.stat));
      averages.number(
          (names.summed.startsWith("ps_") ? "avg_" : "") + names.bare,
          Column.Type.NUMERIC,
          row -> row.getValue().average(names.stat));
    }
    for (Names names : COUNTERS) {
      stats.number(
          "avg_" + names.average, Column.Type.NUMERIC, row -> row.getValue().average(names.stat));
      Stat per = Traffic.per(names.stat);
      if (per != null) {
        stats.unseen(WEIGHT + "avg_" + names.average, row -> row.getValue().recent().get(per));
      }
    }
    for (LatencyKind span : LatencyKind.values()) {
      IntStream.range(0, LatencyKind.BUCKETS)
          .forEach(
              bucket ->
                  totals.unseen(
                      span.name() + bucket, row -> row.getValue().total().get(span, bucket)));
    }
    return List.of(
        Table.of("POOLS", pools(), this::rows, PoolTables::sorted)
            .inFleet(FleetForm.mergedBy("database", "user")),
        Table.of("STATS", stats, this::traffic, all -> all.get().entrySet())
            .inFleet(FleetForm.mergedBy("database")),
        Table.of("STATS_TOTALS", totals, this::traffic, all -> all.get().entrySet()),
        Table.of("STATS_AVERAGES", averages, this::traffic, all -> all.get().entrySet()),
        Table.of(
            "TOTALS",
            new TableLayout<Map.Entry<String, Long>>()
                .text("name", Map.Entry::getKey)
                .number("value", Column.Type.NUMERIC, Map.Entry::getValue),
            this::traffic,
            all -> sums(all.get())));
  }

  private Future<Supplier<Map<String, Traffic>>> traffic() {
    return Future.succeededFuture(counters.get());
  }

  private static TableLayout<Map.Entry<String, Traffic>> byDatabase() {
    return new TableLayout<Map.Entry<String, Traffic>>().text("database", Map.Entry::getKey);
  }

  private static List<Map.Entry<String, Long>> sums(Map<String, Traffic> traffic) {
    Traffic all = traffic.values().stream().reduce(Traffic.NONE, Traffic::plus);
    return Stream.concat(
            COUNTERS.stream()
                .map(names -> Map.entry("total_" + names.summed, all.total(names.stat))),
            COUNTERS.stream()
                .map(names -> Map.entry("avg_" + names.summed, all.average(names.stat))))
        .toList();
  }

  private static TableLayout<Row> pools() {
    return new TableLayout<Row>()
        .text("database", row -> row.key.database())
        .text("user", row -> row.key.user())
        .int4("cl_active", row -> Math.max(0, row.clients - row.waiting()))
        .int4("cl_waiting", Row::waiting)
        .int4("cl_active_cancel_req", row -> row.count("cancel"))
        // A cancel request needs no slot, and so never waits.
        .int4("cl_waiting_cancel_req", row -> 0)
        .int4("sv_active", row -> row.count("active"))
        .int4("sv_active_cancel", row -> row.count("cancel"))
        .int4("sv_being_canceled", row -> row.count("being_canceled"))
        .int4("sv_idle", row -> row.count("idle"))
        .int4("sv_used", row -> row.count("used"))
        .int4("sv_tested", row -> row.count("tested"))
        .int4("sv_login", row -> row.count("new"))
        .int4("maxwait", row -> row.waitMicros / 1_000_000)
        .int4("maxwait_us", row -> row.waitMicros % 1_000_000)
        .text(
            "pool_mode",
            row -> ValueType.spell(row.settings == null ? PoolMode.STATEMENT : row.settings.mode()))
        .text(
            "load_balance_hosts",
            row -> row.settings == null ? null : SettingTables.hostOrder(row.settings.database()));
  }

  private Future<List<Row>> rows() {
    Row console =
        new Row(
            new Pool.Key(Database.CONSOLE, Database.CONSOLE),
            null,
            proxy.clientLimits.ofDatabase(Database.CONSOLE),
            0,
            Map.of(),
            0);
    return snapshots
        .ofEachPool(this::row)
        .map(rows -> Stream.concat(Stream.of(console), rows.stream()).toList());
  }

  private Row row(Pool pool) {
    Map<String, Long> servers =
        proxy.servers(pool).stream()
            .collect(Collectors.groupingBy(SocketView::state, HashMap::new, Collectors.counting()));
    servers.put("cancel", proxy.cancelsInFlight(pool));
    return new Row(
        pool.key(),
        pool.settings(),
        pool.clients(),
        pool.waiting(),
        Map.copyOf(servers),
        pool.longestWait(System.nanoTime()) / 1000);
  }

  private static List<Row> sorted(List<Row> rows) {
    return rows.stream().sorted(Comparator.comparing(Row::key)).toList();
  }
}
