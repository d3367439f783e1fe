package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.sql.ApplicationName;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.stats.Shape;
import io.pgfleet.stats.ShapeTable;
import org.jspecify.annotations.Nullable;

/** Finds and counts the shapes of one client's statements, on that client's event loop. */
public final class ShapeSource {
  private final ShapeTable table;
  private final ShapeScanner scanner;
  private final String database;
  private boolean hasSuspects;
  private @Nullable String applicationName;

  public ShapeSource(ShapeScanner scanner, String database) {
    this.scanner = scanner;
    this.database = database;
    table = scanner.table;
  }

  /** Scans a text, whose shape is then {@link #last}. */
  public SqlFindings scan(ByteBuf in, int index, int length, Parameters parameters, boolean sure) {
    SqlFindings findings = scanner.scan(database, in, index, length, parameters, sure);
    hasSuspects |= !findings.suspects().isEmpty() && !findings.dropsAll();
    if (ShapeAnalysis.of(last()).setsApplicationName) {
      applicationName = ApplicationName.in(in, index, length);
    }
    return findings;
  }

  /** Returns the raw name in the client's last {@code SET application_name}, or null. */
  @Nullable String applicationName() {
    return applicationName;
  }

  /** Whether the client has ever sent SQL that may leave state behind. */
  boolean hasSuspects() {
    return hasSuspects;
  }

  public Shape last() {
    return scanner.last();
  }

  /** Returns the row that counts statements which have no shape. */
  Shape none() {
    return table.other(database);
  }

  public void count(Shape shape, int calls, long nanos, boolean failed) {
    table.count(shape, calls, nanos, failed);
  }
}
