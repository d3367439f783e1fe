package io.pgfleet.console;

import io.pgfleet.common.ControlLoop;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.util.stream.Stream;

/** The table of present problems, worst first. It is empty while all is well. */
final class ProblemTable {
  static final String NAME = "PROBLEMS";

  private ProblemTable() {}

  static Table own(ControlLoop control, Recorder recorder) {
    return Table.of(
            NAME,
            layout(),
            () -> control.when(recorder.ownProblems().toCompletionStage()),
            rows -> rows)
        .inFleet(FleetForm.LISTED);
  }

  /** Returns the fleet's table, which also names the nodes that see each problem. */
  static Future<TableSnapshot> fleet(Recorder recorder) {
    return recorder.fleetProblems().map(layout().text("node", row -> row.getString("node"))::fill);
  }

  private static TableLayout<JsonObject> layout() {
    TableLayout<JsonObject> layout = new TableLayout<>();
    Stream.of("severity", "kind", "subject", "database", "user", "detail")
        .forEach(name -> layout.text(name, row -> row.getString(name)));
    return layout
        .int8("clients", row -> row.getLong("clients"))
        .text(
            "since",
            row ->
                row.getLong("since_ms") == null ? null : SocketTables.time(row.getLong("since_ms")))
        .int8("since_ms", row -> row.getLong("since_ms"));
  }
}
