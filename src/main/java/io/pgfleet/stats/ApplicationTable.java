package io.pgfleet.stats;

import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One event loop's totals for the applications that held or awaited connections the longest. */
public final class ApplicationTable {
  public static final int MAX_ROWS = 2000;

  /** The maximum number of per-pool "(other)" rows. Any further pools share one row. */
  private static final int MAX_OTHERS = 200;

  private static final ApplicationKey ALL_OTHERS =
      new ApplicationKey(ShapeTable.OTHER, ShapeTable.OTHER, ShapeTable.OTHER);

  private final Map<ApplicationKey, ApplicationTotals> others = new HashMap<>();
  private final HeaviestRows<ApplicationKey, ApplicationTotals> rows =
      new HeaviestRows<>(MAX_ROWS, this::addToOthers);

  private void addToOthers(ApplicationTotals row) {
    ApplicationKey key = row.key.other();
    others
        .computeIfAbsent(
            others.size() < MAX_OTHERS || others.containsKey(key) ? key : ALL_OTHERS,
            ApplicationTotals::new)
        .add(row);
  }

  /** Returns the key's row. Pass the previous result as {@code last} to avoid a lookup. */
  public ApplicationTotals of(ApplicationKey key, @Nullable ApplicationTotals last) {
    ApplicationTotals row = last == null || last.dropped ? rows.get(key) : last;
    if (row == null) {
      row = new ApplicationTotals(key);
      rows.put(key, row);
    }
    return row;
  }

  /** Returns copies of the rows, which the caller may modify. */
  public Map<ApplicationKey, ApplicationTotals> snapshot() {
    Map<ApplicationKey, ApplicationTotals> copies = new HashMap<>();
    Stream.concat(rows.all().stream(), others.values().stream())
        .forEach(row -> copies.computeIfAbsent(row.key, ApplicationTotals::new).add(row));
    return copies;
  }
}
