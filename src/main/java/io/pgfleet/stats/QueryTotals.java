package io.pgfleet.stats;

import org.jspecify.annotations.Nullable;

/**
 * One row of {@code SHOW QUERIES}.
 *
 * @param read {@code quick}, {@code plain}, or the reason why the statement is not a plain read;
 *     null if it is not known to be a read
 */
public record QueryTotals(
    String database,
    String query,
    @Nullable QueryId id,
    long calls,
    long nanos,
    long maxNanos,
    long errors,
    @Nullable String read) {
  public QueryTotals plus(QueryTotals other) {
    return new QueryTotals(
        database,
        query,
        id,
        calls + other.calls,
        nanos + other.nanos,
        Math.max(maxNanos, other.maxNanos),
        errors + other.errors,
        calls >= other.calls ? read : other.read);
  }

  public QueryTotals asOther() {
    return new QueryTotals(database, ShapeTable.OTHER, null, calls, nanos, maxNanos, errors, null);
  }
}
