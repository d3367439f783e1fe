package io.pgfleet.console;

import io.vertx.core.Future;
import java.util.Collection;
import java.util.List;
import java.util.function.Function;

/** A console table, declared once for the console, its fleet form and the JSON API. */
record Table(String name, List<Column> columns, Function<Parts, Future<Sheet>> reader) {
  static <T> Table of(
      String name, TableLayout<T> layout, Function<Parts, Collection<? extends T>> items) {
    return later(name, layout, parts -> Future.succeededFuture(items.apply(parts)));
  }

  static <T> Table later(
      String name,
      TableLayout<T> layout,
      Function<Parts, Future<? extends Collection<? extends T>>> items) {
    return new Table(name, layout.columns(), parts -> items.apply(parts).map(layout::fill));
  }
}
