package io.pgfleet.stats;

/** An application in one pool. */
public record ApplicationKey(String database, String user, String name) {
  /** The row in which the pool's lighter applications add up. */
  public ApplicationKey other() {
    return new ApplicationKey(database, user, ShapeTable.OTHER);
  }
}
