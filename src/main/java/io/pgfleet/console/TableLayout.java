package io.pgfleet.console;

import io.vertx.core.json.JsonObject;
import java.util.AbstractMap;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** The columns of a table, each with how it is read from one of the things that the table lists. */
final class TableLayout<T> {
  private final List<Column> columns = new ArrayList<>();
  private final Map<String, Function<T, @Nullable Object>> cells = new LinkedHashMap<>();

  TableLayout<T> text(String name, Function<T, @Nullable String> value) {
    columns.add(new Column(name, Column.Type.TEXT));
    cells.put(name, value::apply);
    return this;
  }

  TableLayout<T> int4(String name, ToLongFunction<T> value) {
    return number(name, Column.Type.INT4, value::applyAsLong);
  }

  TableLayout<T> int8(String name, Function<T, @Nullable Long> value) {
    return number(name, Column.Type.INT8, value);
  }

  TableLayout<T> millis(String name, ToLongFunction<T> nanos) {
    return number(
        name, Column.Type.INT8, item -> TimeUnit.NANOSECONDS.toMillis(nanos.applyAsLong(item)));
  }

  TableLayout<T> flag(String name, Predicate<T> value) {
    return int4(name, item -> value.test(item) ? 1 : 0);
  }

  TableLayout<T> number(String name, Column.Type type, Function<T, @Nullable Long> value) {
    columns.add(new Column(name, type));
    cells.put(name, value::apply);
    return this;
  }

  /** Adds a value for merging and for metrics, which the console does not show. */
  TableLayout<T> unseen(String name, ToLongFunction<T> value) {
    cells.put(name, value::applyAsLong);
    return this;
  }

  List<Column> columns() {
    return List.copyOf(columns);
  }

  TableSnapshot fill(Collection<? extends T> items) {
    return new TableSnapshot(columns(), rows(items), List.of());
  }

  /** Returns the items as rows that cannot be changed. */
  List<JsonObject> rows(Collection<? extends T> items) {
    List<? extends T> list = items instanceof List<? extends T> same ? same : List.copyOf(items);
    return new MappedList<T, JsonObject>(list, item -> new JsonObject(new Row(item)));
  }

  /**
   * Reads each cell from its item when asked. Ten thousand rows as hash maps would outlive several
   * collections, each of which stops the query path while it copies them.
   */
  private final class Row extends AbstractMap<String, @Nullable Object> {
    private final T item;

    Row(T item) {
      this.item = item;
    }

    @Override
    public @Nullable Object get(@Nullable Object name) {
      Function<T, @Nullable Object> cell = cells.get(name);
      return cell == null ? null : cell.apply(item);
    }

    @Override
    public boolean containsKey(@Nullable Object name) {
      return cells.containsKey(name);
    }

    @Override
    public int size() {
      return cells.size();
    }

    @Override
    public Set<Map.Entry<String, @Nullable Object>> entrySet() {
      Map<String, @Nullable Object> all = new LinkedHashMap<>();
      cells.forEach((name, cell) -> all.put(name, cell.apply(item)));
      return all.entrySet();
    }
  }
}
