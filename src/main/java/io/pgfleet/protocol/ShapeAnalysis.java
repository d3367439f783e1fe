package io.pgfleet.protocol;

import io.pgfleet.catalog.Catalog;
import io.pgfleet.catalog.Reach;
import io.pgfleet.sql.SqlNames;
import io.pgfleet.stats.ReadVerdict;
import io.pgfleet.stats.Shape;
import org.jspecify.annotations.Nullable;

/** What a shape names, and what that leads to in the catalog that last judged it. For one loop. */
final class ShapeAnalysis implements Shape.Analysis {
  final SqlNames names;

  /** What the text alone says of its being a plain read. */
  final ReadVerdict textVerdict;

  private final Shape shape;
  private long catalogId;
  private Reach reach = Reach.NOTHING;

  ShapeAnalysis(Shape shape, SqlNames names, ReadVerdict textVerdict) {
    this.shape = shape;
    this.names = names;
    this.textVerdict = textVerdict;
    shape.verdict = textVerdict;
  }

  /** The row for statements without a shape counts as text that could not be read. */
  static ShapeAnalysis of(Shape shape) {
    if (shape.analysis == null) {
      shape.analysis = new ShapeAnalysis(shape, SqlNames.ANY, ReadVerdict.UNREADABLE);
    }
    return (ShapeAnalysis) shape.analysis;
  }

  /** The catalog is null if there is none that can be trusted. */
  Reach reachIn(@Nullable Catalog catalog) {
    if (names.isEmpty()) {
      return Reach.NOTHING;
    } else if (catalog == null) {
      return Reach.withoutCatalog(names);
    } else if (catalog.id != catalogId) {
      catalogId = catalog.id;
      reach = catalog.reachOf(names);
      shape.verdict = textVerdict == ReadVerdict.PLAIN ? reach.verdict() : textVerdict;
    }
    return reach;
  }
}
