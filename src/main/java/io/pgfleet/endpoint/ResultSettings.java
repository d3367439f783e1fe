package io.pgfleet.endpoint;

import io.vertx.core.Future;
import io.vertx.sqlclient.Row;
import io.vertx.sqlclient.RowSet;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A server's defaults for the settings that affect a read's result. Configuration files are not
 * replicated, so a standby's values can differ from its primary's. Reported settings, such as
 * {@code TimeZone}, are left out, since each connection is given its client's values for them.
 */
record ResultSettings(List<String> values) {
  private static final List<String> NAMES =
      List.of(
          "search_path",
          "row_security",
          "default_text_search_config",
          "timezone_abbreviations",
          "extra_float_digits",
          "bytea_output",
          "xmlbinary",
          "xmloption",
          "lc_monetary",
          "lc_numeric",
          "lc_time",
          "array_nulls",
          "transform_null_equals",
          "quote_all_identifiers",
          "gin_fuzzy_search_limit");

  /** Reads the defaults, after resetting the two settings that the health session overrides. */
  private static final String QUERY =
      NAMES.stream()
          .map(name -> "pg_catalog.current_setting('" + name + "')")
          .collect(
              Collectors.joining(
                  ", ",
                  "SET LOCAL search_path TO DEFAULT; SET LOCAL extra_float_digits TO DEFAULT; SELECT ",
                  ""));

  static Future<ResultSettings> ask(HealthConnection.Lease lease) {
    return lease.attempt(QUERY).map(ResultSettings::of);
  }

  private static ResultSettings of(RowSet<Row> results) {
    Row row = results.next().next().iterator().next();
    return new ResultSettings(IntStream.range(0, NAMES.size()).mapToObj(row::getString).toList());
  }

  /** Returns the name of the first setting that differs, or null if all are equal. */
  @Nullable String difference(ResultSettings other) {
    return IntStream.range(0, NAMES.size())
        .filter(i -> !values.get(i).equals(other.values.get(i)))
        .mapToObj(NAMES::get)
        .findFirst()
        .orElse(null);
  }
}
