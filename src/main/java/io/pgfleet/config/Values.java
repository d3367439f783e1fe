package io.pgfleet.config;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The settings that one scope sets: the whole node, a database, a user or a peer. */
public final class Values {
  public static final Values NONE = new Values(Map.of(), Map.of(), List.of());

  /** One {@code key=value} of a connection string; a quoted value doubles its quotes. */
  private static final Pattern PAIR =
      Pattern.compile("\\G\\s*([^\\s=]+)\\s*=\\s*(?:'((?:[^']|'')*+)'|([^\\s']\\S*))");

  private final Map<Setting<?>, Object> values;
  private final Map<Setting<?>, String> places;
  private final List<String> warnings;

  private Values(
      Map<Setting<?>, Object> values, Map<Setting<?>, String> places, List<String> warnings) {
    this.values = values;
    this.places = places;
    this.warnings = warnings;
  }

  /** Parses the assignments. If a setting is assigned twice, the later value wins. */
  static Values of(List<Assignment> assignments) {
    Map<Setting<?>, Object> values = new LinkedHashMap<>();
    Map<Setting<?>, String> places = new HashMap<>();
    Map<Setting<?>, String> warnings = new LinkedHashMap<>();
    for (Assignment each : assignments) {
      Setting<?> setting = Settings.named(each);
      if (setting.equals(Settings.SERVER_PORT)) {
        values.remove(Settings.SERVER_PORTS);
        if (each.section() == Section.DATABASES
            && each.value().contains(",")
            && each.value().matches("[\\d\\s,]+")) {
          List<Integer> ports = Settings.SERVER_PORTS.parse(each, each.value());
          values.put(Settings.SERVER_PORTS, ports);
          values.put(setting, ports.isEmpty() ? 0 : ports.get(0));
          places.put(setting, each.place());
          continue;
        }
      }
      PgBouncerValue meant = PgBouncerValue.of(setting, each);
      if (meant.text() == null) {
        values.remove(setting);
        places.remove(setting);
      } else {
        values.put(setting, setting.parse(each, meant.text()));
        places.put(setting, each.place());
      }
      warnings.remove(setting);
      if (meant.warning() != null) {
        warnings.put(setting, each.place() + ": " + meant.warning());
      }
    }
    return new Values(values, places, List.copyOf(warnings.values()));
  }

  /** Reads the right side of a line in {@code [databases]}, {@code [users]} or {@code [peers]}. */
  static Values ofConnectionString(Assignment line) {
    List<Assignment> pairs = new ArrayList<>();
    Matcher pair = PAIR.matcher(line.value());
    int end = 0;
    while (pair.find()) {
      String value = pair.group(2) != null ? pair.group(2).replace("''", "'") : pair.group(3);
      pairs.add(new Assignment(line.section(), pair.group(1), value, line.place()));
      end = pair.end();
    }
    if (end < line.value().length()) {
      throw line.error(
          "syntax error in the settings of \"%s\" after character %d: expected key=value or key='value'"
              .formatted(line.key(), end));
    }
    return of(pairs);
  }

  /** The value that this scope gives the setting, if it gives one. */
  @SuppressWarnings("unchecked") // Each value was parsed by the setting that is its key.
  public <T> @Nullable T find(Setting<T> setting) {
    return (T) values.get(setting);
  }

  /** The value that this scope gives the setting, or else the default. */
  public <T> T get(Setting<T> setting) {
    T value = find(setting);
    return value != null ? value : setting.defaultValue();
  }

  /** Returns the entry's ports: either one for all hosts, or one for each host. */
  public List<Integer> ports() {
    List<Integer> each = find(Settings.SERVER_PORTS);
    return each != null ? each : List.of(get(Settings.SERVER_PORT));
  }

  /** Returns the port of the host at this index in the host list. */
  public int portOf(int host) {
    List<Integer> ports = ports();
    return ports.get(ports.size() == 1 ? 0 : host);
  }

  public List<HostPort> servers() {
    List<String> hosts = get(Settings.HOST);
    return IntStream.range(0, hosts.size())
        .mapToObj(i -> new HostPort(hosts.get(i), portOf(i)))
        .toList();
  }

  <T> Values with(Setting<T> setting, T value) {
    Map<Setting<?>, Object> more = new LinkedHashMap<>(values);
    more.put(setting, value);
    return new Values(more, places, warnings);
  }

  @Nullable String place(Setting<?> setting) {
    return places.get(setting);
  }

  List<String> warnings() {
    return warnings;
  }

  Map<Setting<?>, Object> asMap() {
    return Collections.unmodifiableMap(values);
  }

  /** Returns a copy in which the chosen settings have their values from {@code other}. */
  Values withSettingsFrom(Predicate<Setting<?>> chosen, Values other) {
    Map<Setting<?>, Object> merged = new LinkedHashMap<>(values);
    Map<Setting<?>, String> mergedPlaces = new HashMap<>(places);
    merged.keySet().removeIf(chosen);
    mergedPlaces.keySet().removeIf(chosen);
    other.values.forEach(
        (setting, value) -> {
          if (chosen.test(setting)) {
            merged.put(setting, value);
            mergedPlaces.put(setting, other.places.get(setting));
          }
        });
    return new Values(merged, mergedPlaces, warnings);
  }

  /** Formats the values as the right side of a line in the section, with secrets masked. */
  public String show(Section section) {
    StringJoiner line = new StringJoiner(" ");
    for (Setting<?> setting : values.keySet()) {
      if (setting.equals(Settings.SERVER_PORT) && values.containsKey(Settings.SERVER_PORTS)) {
        continue;
      }
      String text = show(setting);
      boolean bare = text.matches("[^\\s']+");
      line.add(
          setting.keysIn(section).get(0)
              + "="
              + (bare ? text : "'" + text.replace("'", "''") + "'"));
    }
    return line.toString();
  }

  <T> String show(Setting<T> setting) {
    return setting.show(get(setting));
  }
}
