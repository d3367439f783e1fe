package io.pgfleet.console;

import io.pgfleet.budget.Budget;
import io.pgfleet.config.Database;
import java.util.List;

/** A node's own rows of the tables that exist only in a fleet form. */
final class NodeTables {
  private NodeTables() {}

  static List<Table> all() {
    Layout<Parts> node =
        new Layout<Parts>()
            .text("state", parts -> parts.host().stopping() == null ? "up" : "draining")
            .text("version", parts -> Version.NUMBER)
            .number("generation", Column.Type.INT8, parts -> 0L)
            .int4(
                "clients",
                parts ->
                    parts.proxy().headcount().total()
                        - parts.proxy().headcount().ofDatabase(Database.CONSOLE))
            .int4(
                "servers",
                parts -> parts.pools().all().stream().mapToInt(pool -> pool.slots().size()).sum());
    Layout<Budget.Standing> budget =
        new Layout<Budget.Standing>()
            .text("server", standing -> standing.claim().address())
            .int4("budget", Budget.Standing::budget)
            .int4("demand", standing -> standing.claim().demand())
            .int4("granted", standing -> standing.claim().granted())
            .int4("used", Budget.Standing::used)
            .flag("fenced", standing -> standing.claim().fenced());
    return List.of(
        Table.of("NODES", node, List::of),
        Table.of("BUDGET", budget, parts -> parts.budget().standings()));
  }
}
