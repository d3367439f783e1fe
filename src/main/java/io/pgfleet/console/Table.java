package io.pgfleet.console;

import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.util.Collection;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A console table, declared once for the console, its fleet form and the JSON API.
 *
 * @param reader takes a snapshot on the control loop, from which another thread makes the rows
 * @param fleetForm null for a table that each node shows only for itself
 */
record Table(
    String name,
    List<Column> columns,
    Supplier<Future<Supplier<List<JsonObject>>>> reader,
    @Nullable FleetForm fleetForm) {
  Table(String name, List<Column> columns, Supplier<Future<Supplier<List<JsonObject>>>> reader) {
    this(name, columns, reader, null);
  }

  /** Returns the same table with a {@code SHOW FLEET} form. */
  Table inFleet(FleetForm form) {
    return new Table(name, columns, reader, form);
  }

  /** Makes a short table, whose items are immutable and quick to list on the control loop. */
  static <T> Table of(String name, TableLayout<T> layout, Supplier<Collection<? extends T>> items) {
    return Table.<List<T>, T>of(
        name, layout, () -> Future.succeededFuture(List.copyOf(items.get())), all -> all);
  }

  /** Makes a long table. The control loop runs {@code snapshot}, and a worker {@code items}. */
  static <S, T> Table of(
      String name,
      TableLayout<T> layout,
      Supplier<Future<S>> snapshot,
      Function<S, Collection<? extends T>> items) {
    return new Table(
        name,
        layout.columns(),
        () -> snapshot.get().map(taken -> () -> layout.rows(items.apply(taken))));
  }

  /** Makes a table whose items any thread may read, and so cost the control loop nothing. */
  static <T> Table offLoop(
      String name, TableLayout<T> layout, Supplier<Collection<? extends T>> items) {
    return of(name, layout, () -> Future.succeededFuture(items), Supplier::get);
  }
}
