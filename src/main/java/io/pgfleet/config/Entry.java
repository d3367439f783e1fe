package io.pgfleet.config;

import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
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
    BiConsumer<Section, Map<?, Values>> lines =
        (section, named) ->
            named.forEach(
                (name, values) -> {
                  String key = "[" + section + "] " + name;
                  entries.put(key, new Entry(key, values.show(section), values.asMap()));
                });
    Settings.global()
        .forEach(
            setting ->
                entries.put(
                    setting.name(),
                    new Entry(setting.name(), config.show(setting), config.get(setting))));
    lines.accept(
        Section.DATABASES,
        config.databases().stream().collect(Collectors.toMap(Database::name, Database::values)));
    lines.accept(Section.USERS, config.users());
    lines.accept(Section.PEERS, config.peers());
    lines.accept(Section.APPLICATIONS, config.applications());
    return entries;
  }

  /** The entries that differ between two configurations, each as "old -> new", by key. */
  public static Map<String, String> changes(Config from, Config to) {
    Map<String, Entry> before = all(from);
    Map<String, Entry> after = all(to);
    Function<@Nullable Entry, String> text =
        entry -> entry == null || entry.shown.isEmpty() ? "(none)" : entry.shown;
    return Stream.concat(before.keySet().stream(), after.keySet().stream())
        .distinct()
        .filter(
            key ->
                !before.containsKey(key)
                    || !after.containsKey(key)
                    || !before.get(key).value.equals(after.get(key).value))
        .collect(
            Collectors.toMap(
                key -> key,
                key -> text.apply(before.get(key)) + " -> " + text.apply(after.get(key)),
                (one, same) -> one,
                TreeMap::new));
  }

  @Override
  public String toString() {
    return key + " = " + shown;
  }
}
