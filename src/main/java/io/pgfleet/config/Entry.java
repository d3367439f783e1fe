package io.pgfleet.config;

import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * One line of a configuration, for display. Comparing entries compares their real values, secrets
 * included.
 *
 * @param key a setting's name, or a section and a name in it
 * @param shown the value, with secrets masked
 */
public record Entry(String key, String shown, Object value) {
  /** Returns the key of the entry that an assignment sets. */
  public static String keyOf(Assignment assignment) {
    return assignment.isGlobal()
        ? assignment.key().toLowerCase(Locale.ROOT)
        : "[" + assignment.section() + "] " + assignment.key();
  }

  /** Every entry of a configuration, by key. */
  public static Map<String, Entry> all(Config config) {
    Map<String, Entry> entries = new TreeMap<>();
    for (Setting<?> setting : Settings.global()) {
      entries.put(
          setting.name(), new Entry(setting.name(), config.show(setting), config.get(setting)));
    }
    for (Section section : Section.values()) {
      for (Map.Entry<?, Values> line : config.entries(section).entrySet()) {
        String key = "[" + section + "] " + line.getKey();
        entries.put(key, new Entry(key, line.getValue().show(section), line.getValue().asMap()));
      }
    }
    return entries;
  }

  /** The entries that differ between two configurations, each as "old -> new", by key. */
  public static Map<String, String> changes(Config from, Config to) {
    Map<String, Entry> before = all(from);
    Map<String, Entry> after = all(to);
    Set<String> keys = new HashSet<>(before.keySet());
    keys.addAll(after.keySet());
    Map<String, String> changes = new TreeMap<>();
    for (String key : keys) {
      Entry old = before.get(key);
      Entry next = after.get(key);
      if (old == null || next == null || !old.value.equals(next.value)) {
        changes.put(key, text(old) + " -> " + text(next));
      }
    }
    return changes;
  }

  private static String text(@Nullable Entry entry) {
    return entry == null || entry.shown.isEmpty() ? "(none)" : entry.shown;
  }

  @Override
  public String toString() {
    return key + " = " + shown;
  }
}
