package io.pgfleet.stats;

/** An application in one pool. */
public record ApplicationKey(String database, String user, String name) {
  /** Returns the key of the "(other)" row, which sums the pool's lighter applications. */
  public ApplicationKey other() {
    return new ApplicationKey(database, user, ShapeTable.OTHER);
  }
}
