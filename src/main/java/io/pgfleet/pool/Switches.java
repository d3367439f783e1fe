package io.pgfleet.pool;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Which databases are paused, held or disabled. The control loop sets them; any thread may read.
 */
public final class Switches {
  private final Set<String> paused = ConcurrentHashMap.newKeySet();
  private final Set<String> disabled = ConcurrentHashMap.newKeySet();
  private volatile boolean allPaused;

  /** Whether the whole node is paused. */
  public boolean allPaused() {
    return allPaused;
  }

  public void pauseAll(boolean on) {
    allPaused = on;
  }

  /** Whether the database is paused by name. */
  public boolean isPaused(String database) {
    return paused.contains(database);
  }

  public void pause(String database, boolean on) {
    set(paused, database, on);
  }

  public boolean isDisabled(String database) {
    return disabled.contains(database);
  }

  public void disable(String database, boolean on) {
    set(disabled, database, on);
  }

  /** The databases that any switch names. */
  public Set<String> named() {
    return Stream.concat(paused.stream(), disabled.stream()).collect(Collectors.toSet());
  }

  private static void set(Set<String> set, String database, boolean on) {
    if (on) {
      set.add(database);
    } else {
      set.remove(database);
    }
  }
}
