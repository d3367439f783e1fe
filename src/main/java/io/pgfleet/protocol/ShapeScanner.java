package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.sql.ShapeWriter;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.SqlNames;
import io.pgfleet.sql.SqlScan;
import io.pgfleet.stats.Shape;
import io.pgfleet.stats.ShapeTable;

/** One event loop's scan of SQL, and the table of the shapes that it finds. */
public final class ShapeScanner {
  /** An empty query has no shape either, but is known to name nothing. */
  private static final SqlFindings EMPTY = SqlFindings.NONE.withNames(SqlNames.NONE);

  public final ShapeTable table = new ShapeTable();
  private final ShapeWriter writer = new ShapeWriter();
  private SqlScan scan = new SqlScan();
  private Shape last = table.other(ShapeTable.OTHER);

  SqlFindings scan(
      String database, ByteBuf in, int index, int length, Parameters parameters, boolean sure) {
    SqlFindings findings;
    try {
      findings = scan.scan(in, index, length, parameters, sure, writer);
    } catch (RuntimeException | OutOfMemoryError e) {
      // What it had found must not be taken for the next client's.
      scan = new SqlScan();
      throw e;
    }
    if (writer.length() == 0) {
      last = table.other(database);
      findings = writer.isEmpty() ? EMPTY : findings;
    } else {
      last = table.of(database, writer.bytes(), writer.length());
      if (last.analysis == null) {
        last.analysis = new ShapeAnalysis(last, writer.bytes(), writer.length());
      }
    }
    writer.release();
    return findings;
  }

  /** Whether these are the findings of a query that has no statement. */
  @SuppressWarnings("ReferenceEquality") // Equal findings may come from a text that has no shape.
  static boolean isEmptyQuery(SqlFindings findings) {
    return findings == EMPTY;
  }

  Shape last() {
    return last;
  }
}
