package io.pgfleet.console;

/** A column of a console table. */
public record Column(String name, Type type) {
  /** The PostgreSQL types that the console uses. */
  public enum Type {
    TEXT(25, -1),
    INT4(23, 4),
    INT8(20, 8),
    NUMERIC(1700, -1);

    final int oid;
    final int size;

    Type(int oid, int size) {
      this.oid = oid;
      this.size = size;
    }
  }
}
