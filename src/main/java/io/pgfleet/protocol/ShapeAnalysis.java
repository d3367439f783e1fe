package io.pgfleet.protocol;

import io.pgfleet.catalog.Catalog;
import io.pgfleet.catalog.Reach;
import io.pgfleet.sql.SqlNames;
import io.pgfleet.sql.TransactionCommand;
import io.pgfleet.stats.ReadVerdict;
import io.pgfleet.stats.Shape;
import org.jspecify.annotations.Nullable;

/**
 * The names in a shape, and the code that they reach in the catalog that last judged them. It
 * belongs to one event loop.
 */
final class ShapeAnalysis implements Shape.Analysis {
  final SqlNames names;

  /** Whether the text alone allows the statement to be a plain read, and if not, why. */
  final ReadVerdict textVerdict;

  final TransactionCommand command;

  private final Shape shape;
  private long catalogId;
  private Reach reach = Reach.NOTHING;

  ShapeAnalysis(Shape shape, SqlNames names, ReadVerdict textVerdict, TransactionCommand command) {
    this.command = command;
    this.shape = shape;
    this.names = names;
    this.textVerdict = textVerdict;
    shape.verdict = textVerdict;
  }

  /**
   * Returns a shape's analysis. The shared row for statements without a shape counts as text that
   * could not be read.
   */
  static ShapeAnalysis of(Shape shape) {
    if (shape.analysis == null) {
      shape.analysis =
          new ShapeAnalysis(
              shape, SqlNames.ANY, ReadVerdict.UNREADABLE, TransactionCommand.MAY_COMMIT);
    }
    return (ShapeAnalysis) shape.analysis;
  }

  /** Returns the code that the shape reaches. The catalog is null if none can be trusted. */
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
