package io.pgfleet.stats;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A table of bounded size, which drops a quarter of its rows when it is full. It keeps the half
 * with the highest total weight, and the quarter of the rows that gained most since the last drop.
 * So neither a flood of new keys nor rows that were heavy long ago can hide a heavy row.
 */
final class HeaviestRows<K, T extends Tally> {
  private final Map<K, T> rows = new HashMap<>();
  private final int most;
  private final Consumer<T> dropped;

  HeaviestRows(int most, Consumer<T> dropped) {
    this.most = most;
    this.dropped = dropped;
  }

  @Nullable T get(K key) {
    return rows.get(key);
  }

  void put(K key, T row) {
    if (rows.size() >= most) {
      makeRoom();
    }
    rows.put(key, row);
  }

  Collection<T> all() {
    return rows.values();
  }

  private void makeRoom() {
    List<T> lightestFirst = new ArrayList<>(rows.values());
    lightestFirst.sort(Comparator.comparingLong(Tally::weight));
    lightestFirst.subList(0, most / 2).sort(Comparator.comparingLong(Tally::recentWeight));
    for (T row : lightestFirst.subList(0, most / 4)) {
      row.dropped = true;
      dropped.accept(row);
    }
    rows.values().removeIf(row -> row.dropped);
    rows.values().forEach(row -> row.earlierWeight = row.weight());
  }
}
