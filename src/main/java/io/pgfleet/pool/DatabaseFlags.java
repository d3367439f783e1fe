package io.pgfleet.pool;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Which databases are paused, held or disabled. Only the control loop may change the flags. */
public final class DatabaseFlags {
  private final Set<String> paused = ConcurrentHashMap.newKeySet();
  private final Set<String> disabled = ConcurrentHashMap.newKeySet();
  private final Set<Predicate<String>> holds = ConcurrentHashMap.newKeySet();
  private final Set<Predicate<String>> timedPauses = ConcurrentHashMap.newKeySet();
  private volatile boolean allPaused;
  private Listener listener = (pause, database, on) -> {};

  /** Is told of each pause or disable that begins or ends; a null database is all of them. */
  public interface Listener {
    void switched(boolean pause, @Nullable String database, boolean on);
  }

  public void setListener(Listener next) {
    listener = next;
  }

  /** Whether the whole node is paused. */
  public boolean allPaused() {
    return allPaused;
  }

  public void pauseAll(boolean on) {
    if (allPaused != on) {
      allPaused = on;
      listener.switched(true, null, on);
    }
  }

  /** Whether the database is paused by name. */
  public boolean isPaused(String database) {
    return paused.contains(database);
  }

  public void pause(String database, boolean on) {
    if (set(paused, database, on)) {
      listener.switched(true, database, on);
    }
  }

  /** Whether a rollout or a timed pause keeps new transactions from starting. */
  boolean isHeld(String database) {
    return !holds.isEmpty() && holds.stream().anyMatch(hold -> hold.test(database));
  }

  public void hold(Predicate<String> databases, boolean on) {
    set(holds, databases, on);
  }

  /** Whether a pause that waits for another primary holds the database. */
  public boolean isInTimedPause(String database) {
    return timedPauses.stream().anyMatch(pause -> pause.test(database));
  }

  /** Begins or ends a timed pause, which was asked for by a name, or by null for all databases. */
  public void timedPause(@Nullable String name, Predicate<String> databases, boolean on) {
    hold(databases, on);
    set(timedPauses, databases, on);
    listener.switched(true, name, on);
  }

  public boolean isDisabled(String database) {
    return disabled.contains(database);
  }

  public void disable(String database, boolean on) {
    if (set(disabled, database, on)) {
      listener.switched(false, database, on);
    }
  }

  /** Returns the databases that are paused or disabled by name. */
  public Set<String> named() {
    return Stream.concat(paused.stream(), disabled.stream()).collect(Collectors.toSet());
  }

  /** Sets or clears a flag, and returns whether that changed anything. */
  private static <T> boolean set(Set<T> set, T item, boolean on) {
    return on ? set.add(item) : set.remove(item);
  }
}
