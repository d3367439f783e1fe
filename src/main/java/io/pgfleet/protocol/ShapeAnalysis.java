package io.pgfleet.protocol;

import io.netty.buffer.Unpooled;
import io.pgfleet.catalog.Catalog;
import io.pgfleet.catalog.Reach;
import io.pgfleet.sql.ApplicationName;
import io.pgfleet.sql.BlockCommand;
import io.pgfleet.sql.PlainReadRules;
import io.pgfleet.sql.SqlNames;
import io.pgfleet.sql.TransactionCommand;
import io.pgfleet.sql.TransactionTime;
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

  /** The command that is the whole statement, if the node could answer it itself. */
  final @Nullable BlockCommand block;

  /** Whether the shape has a word such as {@code now}. Its literals are not known. */
  private final boolean mentionsTime;

  final boolean setsApplicationName;

  private final Shape shape;
  private long catalogId;
  private Reach reach = Reach.NOTHING;

  /** Analyzes the whole text of a shape. */
  ShapeAnalysis(Shape shape, byte[] text, int length) {
    this.shape = shape;
    names = SqlNames.of(text, length, false);
    textVerdict = PlainReadRules.judge(text, length);
    command = TransactionCommand.of(text, length);
    block = BlockCommand.of(text, length);
    setsApplicationName = ApplicationName.isSetBy(text, length);
    mentionsTime = TransactionTime.isMentionedIn(Unpooled.wrappedBuffer(text), 0, length);
    shape.verdict = textVerdict;
  }

  private ShapeAnalysis(Shape unreadable) {
    shape = unreadable;
    names = SqlNames.ANY;
    textVerdict = ReadVerdict.UNREADABLE;
    command = TransactionCommand.MAY_COMMIT;
    block = null;
    setsApplicationName = false;
    mentionsTime = false;
    shape.verdict = textVerdict;
  }

  /**
   * Returns a shape's analysis. The shared row for statements without a shape counts as text that
   * could not be read.
   */
  static ShapeAnalysis of(Shape shape) {
    if (shape.analysis == null) {
      shape.analysis = new ShapeAnalysis(shape);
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

  /** Whether the shape reads the transaction's time, by its text and by the last catalog. */
  boolean readsTransactionTime() {
    return mentionsTime || reach.readsTransactionTime();
  }
}
