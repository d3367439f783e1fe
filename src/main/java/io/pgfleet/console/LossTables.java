package io.pgfleet.console;

import io.pgfleet.pool.Pool;
import io.pgfleet.stats.LossOutcome;
import java.util.Comparator;
import java.util.List;

/** The table that counts what became of each pool's clients when their server was lost. */
record LossTables(Snapshots snapshots) {
  private record Row(Pool.Key key, LossOutcome outcome, long count) {}

  List<Table> all() {
    TableLayout<Row> layout =
        new TableLayout<Row>()
            .text("database", row -> row.key.database())
            .text("user", row -> row.key.user())
            .text("outcome", row -> row.outcome.label())
            .int8("count", Row::count);
    return List.of(
        Table.of(
                "SERVER_LOSSES",
                layout,
                () -> snapshots.ofEachPool(LossTables::rows),
                pools ->
                    pools.stream()
                        .flatMap(List::stream)
                        .sorted(Comparator.comparing(Row::key))
                        .toList())
            .inFleet(FleetForm.mergedBy("database", "user", "outcome")));
  }

  private static List<Row> rows(Pool pool) {
    return pool.losses().entrySet().stream()
        .map(each -> new Row(pool.key(), each.getKey(), each.getValue()))
        .toList();
  }
}
