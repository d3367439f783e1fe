package io.pgfleet.console;

import io.vertx.core.json.JsonObject;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** The columns of a table, each with how it is read from one of the things that the table lists. */
final class TableLayout<T> {
  private final Map<Column, Function<T, @Nullable Object>> cells = new LinkedHashMap<>();
  private final Map<String, ToLongFunction<T>> hidden = new LinkedHashMap<>();

  TableLayout<T> text(String name, Function<T, @Nullable String> value) {
    cells.put(new Column(name, Column.Type.TEXT), value::apply);
    return this;
  }

  TableLayout<T> int4(String name, ToLongFunction<T> value) {
    return number(name, Column.Type.INT4, value::applyAsLong);
  }

  TableLayout<T> flag(String name, Predicate<T> value) {
    return int4(name, item -> value.test(item) ? 1 : 0);
  }

  TableLayout<T> number(String name, Column.Type type, Function<T, @Nullable Long> value) {
    cells.put(new Column(name, type), value::apply);
    return this;
  }

  /** A value that rows carry for merging and for metrics, and that the console does not show. */
  TableLayout<T> unseen(String name, ToLongFunction<T> value) {
    hidden.put(name, value);
    return this;
  }

  List<Column> columns() {
    return List.copyOf(cells.keySet());
  }

  Sheet fill(Collection<? extends T> items) {
    return new Sheet(columns(), items.stream().map(this::row).toList(), List.of());
  }

  private JsonObject row(T item) {
    JsonObject row = new JsonObject();
    cells.forEach((column, value) -> row.put(column.name(), value.apply(item)));
    hidden.forEach((name, value) -> row.put(name, value.applyAsLong(item)));
    return row;
  }
}
