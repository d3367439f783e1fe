package io.pgfleet.stats;

import static java.util.Objects.requireNonNullElse;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Holds the shapes that took the most time on one event loop. All other shapes, and statements
 * without a shape, are summed as {@link #OTHER}.
 */
public final class ShapeTable {
  public static final String OTHER = "(other)";
  public static final int MAX_ROWS = 1000;

  /** The maximum number of per-database "(other)" rows. Any further databases share one row. */
  private static final int MAX_OTHERS = 200;

  private final HeaviestRows<ShapeKey, Shape> shapes =
      new HeaviestRows<>(MAX_ROWS, shape -> other(shape.key.database).absorb(shape));
  private final Map<String, Shape> others = new HashMap<>();
  private final ShapeKey probe = new ShapeKey();

  /** Finds or adds the shape of this text. The table keeps no reference to the array. */
  public Shape of(String database, byte[] text, int length) {
    Shape shape = shapes.get(probe.fill(database, text, length));
    if (shape == null) {
      shape = add(probe.copy());
    }
    probe.clear();
    return shape;
  }

  private Shape add(ShapeKey key) {
    Shape shape = new Shape(key);
    shapes.put(key, shape);
    return shape;
  }

  public Shape other(String database) {
    return others.computeIfAbsent(
        others.size() < MAX_OTHERS || others.containsKey(database) ? database : OTHER,
        name -> new Shape(new ShapeKey().fill(name, new byte[0], 0)));
  }

  /** Adds to a shape's totals, in a new row if its row was dropped while the statement ran. */
  public void count(Shape of, int calls, long nanos, boolean failed) {
    Shape row = of.dropped ? shapes.get(of.key) : of;
    if (row == null) {
      row = add(of.key);
    }
    row.calls += calls;
    row.nanos += nanos;
    row.maxNanos = Math.max(row.maxNanos, nanos);
    row.errors += failed ? 1 : 0;
  }

  /** Copies the figures now, and leaves decoding the texts to the suppliers' caller. */
  public List<Supplier<QueryTotals>> snapshot() {
    return Stream.concat(shapes.all().stream(), others.values().stream())
        .filter(shape -> shape.calls + shape.errors > 0)
        .map(ShapeTable::totals)
        .toList();
  }

  private static Supplier<QueryTotals> totals(Shape shape) {
    long calls = shape.calls;
    long nanos = shape.nanos;
    long most = shape.maxNanos;
    long errors = shape.errors;
    String read = shape.read();
    return () ->
        new QueryTotals(
            shape.key.database,
            requireNonNullElse(shape.text(), OTHER),
            shape.id,
            calls,
            nanos,
            most,
            errors,
            read);
  }
}
