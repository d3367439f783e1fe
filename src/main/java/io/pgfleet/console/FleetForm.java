package io.pgfleet.console;

import io.vertx.core.json.JsonObject;
import java.util.Comparator;
import java.util.List;

/**
 * Says how the rows that all nodes have for a table become its {@code SHOW FLEET} form.
 *
 * @param mergeKeys the columns by which rows are added up; if there are none, every row is listed
 * @param nodeColumn where the node's name is inserted in rows that are not added up
 */
record FleetForm(List<String> mergeKeys, int nodeColumn, Arrangement arrangement) {
  /** Lists every node's rows, with the node's name first. */
  static final FleetForm LISTED = new FleetForm(List.of(), 0, (rows, nodes) -> rows);

  /** Lists every node's rows, with the node's name second. */
  static final FleetForm NODE_SECOND = new FleetForm(List.of(), 1, LISTED.arrangement);

  /** Sorts or combines the rows, given the number of nodes that answered. */
  interface Arrangement {
    List<JsonObject> apply(List<JsonObject> rows, int nodes);
  }

  /** Shows one row for each value of these columns, unless the table is asked for by node. */
  static FleetForm mergedBy(String... keys) {
    return new FleetForm(List.of(keys), 0, LISTED.arrangement);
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
    return new FleetForm(mergeKeys, nodeColumn, other);
  }

  boolean isMerged() {
    return !mergeKeys.isEmpty();
  }
}
