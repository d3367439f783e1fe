package io.pgfleet.web;

import io.pgfleet.console.TableSnapshot;
import io.pgfleet.pool.Pool;
import io.vertx.core.MultiMap;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Stream;

/** The parameters of a poll: the view, its subject, a filter, and the offset of each list. */
record DashboardQuery(MultiMap parameters) {
  static final int PAGE = 20;
  static final int SHORT_PAGE = 8;

  String text(String name) {
    return Objects.requireNonNullElse(parameters.get(name), "");
  }

  Pool.Key pool() {
    return new Pool.Key(text("database"), text("user"));
  }

  /** Whether each of these columns of the row equals the query parameter of the same name. */
  boolean matches(JsonObject row, String... columns) {
    return Stream.of(columns).allMatch(column -> text(column).equals(row.getString(column)));
  }

  /** Returns the rows that contain the filter text in a text column or in their pool's name. */
  List<JsonObject> filtered(List<JsonObject> rows) {
    String wanted = asShown(text("filter").strip());
    return wanted.isEmpty()
        ? rows
        : rows.stream()
            .filter(row -> texts(row).anyMatch(text -> asShown(text).contains(wanted)))
            .toList();
  }

  /** The page shows a name such as {@code server_down} with spaces. */
  private static String asShown(String text) {
    return text.toLowerCase(Locale.ROOT).replace('_', ' ');
  }

  private static Stream<String> texts(JsonObject row) {
    return Stream.concat(
        row.getMap().values().stream().filter(String.class::isInstance).map(String.class::cast),
        row.getString("user") == null
            ? Stream.empty()
            : Stream.of(row.getString("database") + "/" + row.getString("user")));
  }

  /** Returns one page of a list, with the list's length and the warnings about missing nodes. */
  JsonObject page(String list, List<JsonObject> rows, int size, TableSnapshot source) {
    int asked = text(list).matches("\\d{1,9}") ? Integer.parseInt(text(list)) : 0;
    int from = Math.min(asked, Math.max(0, rows.size() - 1)) / size * size;
    return JsonObject.of(
        "rows",
        new JsonArray(rows.subList(from, Math.min(rows.size(), from + size))),
        "from",
        from,
        "size",
        size,
        "total",
        rows.size(),
        "missing",
        new JsonArray(source.warnings()));
  }
}
