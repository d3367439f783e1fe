package io.pgfleet.console;

import io.pgfleet.fleet.FleetReplies;
import io.vertx.core.json.JsonObject;
import java.util.Comparator;
import java.util.List;
import java.util.function.Function;

/**
 * Says how the rows that all nodes have for a table become its {@code SHOW FLEET} form.
 *
 * @param mergeKeys the columns by which rows are added up; if there are none, every row is listed
 * @param nodeColumn where the node's name is inserted in rows that are not added up
 * @param absentRows the rows for the nodes that did not answer
 */
record FleetForm(
    List<String> mergeKeys,
    int nodeColumn,
    Arrangement arrangement,
    Function<FleetReplies, List<JsonObject>> absentRows) {
  /** Lists every node's rows, with the node's name first. */
  static final FleetForm LISTED =
      new FleetForm(List.of(), 0, (rows, nodes) -> rows, answers -> List.of());

  /** Lists every node's rows, with the node's name second. */
  static final FleetForm NODE_SECOND =
      new FleetForm(List.of(), 1, LISTED.arrangement, LISTED.absentRows);

  /** Sorts or combines the rows, given the number of nodes that answered. */
  interface Arrangement {
    List<JsonObject> apply(List<JsonObject> rows, int nodes);
  }

  /** Shows one row for each value of these columns, unless the table is asked for by node. */
  static FleetForm mergedBy(String... keys) {
    return new FleetForm(List.of(keys), 0, LISTED.arrangement, LISTED.absentRows);
  }

  /** Sorts the rows by each of these columns in turn, largest first. */
  FleetForm rankedBy(String... columns) {
    return arrangedBy((rows, nodes) -> Merge.ranked(List.of(columns), rows));
  }

  /** Sorts the rows by this column, smallest first. */
  FleetForm sortedBy(String column) {
    return arrangedBy(
        (rows, nodes) ->
            rows.stream().sorted(Comparator.comparing(row -> row.getLong(column))).toList());
  }

  FleetForm arrangedBy(Arrangement other) {
    return new FleetForm(mergeKeys, nodeColumn, other, absentRows);
  }

  FleetForm withAbsent(Function<FleetReplies, List<JsonObject>> rows) {
    return new FleetForm(mergeKeys, nodeColumn, arrangement, rows);
  }

  boolean isMerged() {
    return !mergeKeys.isEmpty();
  }
}
