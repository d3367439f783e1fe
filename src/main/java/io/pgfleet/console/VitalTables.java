package io.pgfleet.console;

import io.pgfleet.pool.Pool;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.server.DisconnectCounters;
import io.pgfleet.stats.LatencyKind;
import io.pgfleet.stats.Stat;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The tables that say how clients are faring, for the gate, the dashboard and the metrics. */
record VitalTables(Snapshots snapshots, Proxy proxy) {
  private record Vitals(
      Pool.Key key,
      int busy,
      int supply,
      int waiting,
      long oldestWaitMillis,
      long peakWaitMillis,
      long peakTransactionMillis,
      long planErrors,
      @Nullable String bottleneck,
      int idleInTransaction,
      int pinned,
      long logins) {}

  List<Table> all() {
    TableLayout<Vitals> vitals =
        new TableLayout<Vitals>()
            .text("database", row -> row.key.database())
            .text("user", row -> row.key.user())
            .int4("demand", row -> row.busy + row.waiting)
            .int4("supply", Vitals::supply)
            .int4("waiting", Vitals::waiting)
            .int8("oldest_wait_ms", Vitals::oldestWaitMillis)
            .int8("peak_wait_ms", Vitals::peakWaitMillis)
            .int8("peak_xact_ms", Vitals::peakTransactionMillis)
            .int8("plan_errors", Vitals::planErrors)
            .text("limited_by", Vitals::bottleneck)
            .int4("idle_in_xact", Vitals::idleInTransaction)
            .int4("pinned", Vitals::pinned)
            .int8("logins", Vitals::logins);
    TableLayout<Map.Entry<DisconnectCounters.Key, Long>> closes =
        new TableLayout<Map.Entry<DisconnectCounters.Key, Long>>()
            .text("side", row -> row.getKey().side())
            .text("reason", row -> row.getKey().reason())
            .flag("at_login", row -> row.getKey().atLogin())
            .flag("error", row -> row.getKey().told())
            .int8("count", Map.Entry::getValue)
            .unseen("timeouts", row -> row.getKey().isTimeout() ? row.getValue() : 0)
            .unseen(
                "login_failures",
                row -> row.getKey().atLogin() && row.getKey().told() ? row.getValue() : 0);
    return List.of(
        Table.of(
                "VITALS",
                vitals,
                () -> snapshots.ofEachPool(this::vitals),
                rows -> rows.stream().sorted(Comparator.comparing(Vitals::key)).toList())
            .inFleet(FleetForm.LISTED),
        Table.offLoop("DISCONNECTS", closes, () -> proxy.disconnectCounters.rows())
            .inFleet(FleetForm.LISTED));
  }

  private Vitals vitals(Pool pool) {
    long now = System.nanoTime();
    int waiting = pool.waiting();
    long wait = pool.longestWait(now);
    long running = proxy.longestTransaction(pool);
    return new Vitals(
        pool.key(),
        pool.busy(),
        pool.slots().size(),
        waiting,
        TimeUnit.NANOSECONDS.toMillis(wait),
        TimeUnit.NANOSECONDS.toMillis(Math.max(wait, pool.recentPeak(LatencyKind.WAIT, now))),
        TimeUnit.NANOSECONDS.toMillis(
            Math.max(running, pool.recentPeak(LatencyKind.TRANSACTION, now))),
        pool.totals().get(Stat.PLAN_ERRORS),
        waiting == 0 ? null : pool.bottleneck(),
        proxy.idleInTransaction(pool),
        pool.pinned(),
        pool.totals().get(Stat.LOGINS));
  }
}
