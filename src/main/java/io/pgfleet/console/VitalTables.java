package io.pgfleet.console;

import io.pgfleet.pool.Pool;
import io.pgfleet.proxy.Incidents;
import io.pgfleet.stats.Span;
import io.pgfleet.stats.Stat;
import io.pgfleet.stats.Totals;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** The tables that say how clients are faring, for the gate, the dashboard and the metrics. */
final class VitalTables {
  private record Vitals(Pool pool, long runningNanos, Totals totals, long now) {
    long millis(long nanos) {
      return TimeUnit.NANOSECONDS.toMillis(nanos);
    }
  }

  private VitalTables() {}

  static List<Table> all() {
    TableLayout<Vitals> vitals =
        new TableLayout<Vitals>()
            .text("database", row -> row.pool.key().database())
            .text("user", row -> row.pool.key().user())
            .int4("demand", row -> row.pool.busy() + row.pool.waiting())
            .int4("supply", row -> row.pool.slots().size())
            .int4("waiting", row -> row.pool.waiting())
            .number(
                "oldest_wait_ms",
                Column.Type.INT8,
                row -> row.millis(row.pool.longestWait(row.now)))
            .number(
                "peak_wait_ms",
                Column.Type.INT8,
                row ->
                    row.millis(
                        Math.max(
                            row.pool.longestWait(row.now),
                            row.pool.recentPeak(Span.WAIT, row.now))))
            .number(
                "peak_xact_ms",
                Column.Type.INT8,
                row ->
                    row.millis(
                        Math.max(row.runningNanos, row.pool.recentPeak(Span.TRANSACTION, row.now))))
            .number("plan_errors", Column.Type.INT8, row -> row.totals.get(Stat.PLAN_ERRORS))
            .text("limited_by", row -> row.pool.waiting() == 0 ? null : row.pool.bottleneck());
    TableLayout<Map.Entry<Incidents.Key, Long>> closes =
        new TableLayout<Map.Entry<Incidents.Key, Long>>()
            .text("side", row -> row.getKey().side())
            .text("reason", row -> row.getKey().reason())
            .flag("at_login", row -> row.getKey().atLogin())
            .flag("error", row -> row.getKey().told())
            .number("count", Column.Type.INT8, Map.Entry::getValue)
            .unseen("timeouts", row -> row.getKey().isTimeout() ? row.getValue() : 0)
            .unseen(
                "login_failures",
                row -> row.getKey().atLogin() && row.getKey().told() ? row.getValue() : 0);
    return List.of(
        Table.of(
            "VITALS",
            vitals,
            parts ->
                parts.pools().all().stream()
                    .map(
                        pool ->
                            new Vitals(
                                pool,
                                parts.proxy().longestTransaction(pool),
                                pool.totals(),
                                System.nanoTime()))
                    .toList()),
        Table.of("DISCONNECTS", closes, parts -> parts.proxy().incidents().rows()));
  }
}
