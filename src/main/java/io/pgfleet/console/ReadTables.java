package io.pgfleet.console;

import io.pgfleet.pool.Pool;
import io.pgfleet.stats.ReadCounts;
import io.pgfleet.stats.ReadEvent;
import io.pgfleet.stats.ReadVerdict;
import io.pgfleet.stats.StayReason;
import java.util.Comparator;
import java.util.List;

/** The table that counts what has become of each pool's reads. */
record ReadTables(Snapshots snapshots) {
  private record Row(Pool.Key key, ReadCounts counts) {}

  List<Table> all() {
    TableLayout<Row> layout =
        new TableLayout<Row>()
            .text("database", row -> row.key.database())
            .text("user", row -> row.key.user());
    for (ReadEvent event : ReadEvent.OF_READS) {
      layout.int8(event.column(), row -> row.counts.of(event));
    }
    for (ReadVerdict reason : ReadVerdict.REASONS) {
      layout.int8(reason.column(), row -> row.counts.of(reason));
    }
    for (StayReason reason : StayReason.values()) {
      layout.int8(reason.column(), row -> row.counts.of(reason));
    }
    for (ReadEvent event : ReadEvent.OF_TRANSACTIONS) {
      layout.int8(event.column(), row -> row.counts.of(event));
    }
    return List.of(
        Table.of(
                "READS",
                layout,
                () -> snapshots.ofEachPool(pool -> new Row(pool.key(), pool.reads())),
                rows -> rows.stream().sorted(Comparator.comparing(Row::key)).toList())
            .inFleet(FleetForm.mergedBy("database", "user")));
  }
}
