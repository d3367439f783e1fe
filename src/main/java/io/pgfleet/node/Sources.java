package io.pgfleet.node;

import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Entry;
import io.pgfleet.config.IniFile;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.History;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Where a node's settings come from. Later sources win: the file, the pushed generation, local
 * SETs, then the environment and the flags.
 */
public record Sources(
    String file,
    List<Assignment> inFile,
    History history,
    List<Assignment> local,
    List<Assignment> overrides) {
  /** Reads the file. */
  public static Sources read(String file, List<Assignment> overrides) {
    return new Sources(file, IniFile.read(file), History.NONE, List.of(), overrides);
  }

  private Map<String, List<Assignment>> layers() {
    Generation pushed = history.head();
    Map<String, List<Assignment>> layers = new LinkedHashMap<>();
    layers.put(
        "file",
        inFile.stream().filter(line -> !pushed.content().whole() || !line.isShared()).toList());
    layers.put("generation " + pushed.number(), pushed.content().assignments());
    layers.put("SET", local);
    layers.put("environment", overrides);
    return layers;
  }

  public Config config() {
    return Config.of(file, layers().values().stream().flatMap(List::stream).toList());
  }

  /** The source of each entry that does not have its default, by key. */
  Map<String, String> origins() {
    Map<String, String> origins = new HashMap<>();
    layers()
        .forEach((layer, lines) -> lines.forEach(line -> origins.put(Entry.keyOf(line), layer)));
    return origins;
  }

  /** One line for each key of the file that the generation overrides. */
  List<String> shadowed() {
    return Entry.changes(with(History.NONE).config(), config()).keySet().stream()
        .map(
            key ->
                key
                    + " is not as in the file, since generation "
                    + history.head().number()
                    + " comes first; FLEET PUSH applies the file")
        .toList();
  }

  /** One line for each pushed key that this node overrides. */
  List<String> overriding() {
    return Stream.concat(local.stream(), overrides.stream())
        .filter(own -> history.head().content().assignments().stream().anyMatch(own::sameKey))
        .map(own -> own.key() + " stays as " + own.place() + " has it")
        .toList();
  }

  /** With the file as it is now, and so without local SETs. */
  Sources reread() {
    return read(config().get(Settings.CONFFILE), overrides).with(history);
  }

  Sources with(History pushed) {
    return new Sources(file, inFile, pushed, local, overrides);
  }

  Sources with(Setting<?> setting, String value) {
    Assignment set = new Assignment(setting.section(), setting.name(), value, "SET");
    if (overrides.stream().anyMatch(set::sameKey)) {
      throw new ConfigException(
          setting + " is set by the environment or a flag, which comes first");
    }
    return new Sources(
        file,
        inFile,
        history,
        Stream.concat(local.stream().filter(other -> !other.sameKey(set)), Stream.of(set)).toList(),
        overrides);
  }

  /** What some pushed settings would change, whatever this node overrides. */
  List<String> changesTo(Generation.Content content) {
    Function<Generation.Content, Config> under =
        pushed ->
            Config.of(
                file,
                Stream.of(
                        inFile.stream().filter(line -> !pushed.whole() || !line.isShared()),
                        pushed.assignments().stream(),
                        overrides.stream().filter(line -> !line.isShared()))
                    .flatMap(lines -> lines)
                    .toList());
    return Entry.changes(under.apply(history.head().content()), under.apply(content))
        .entrySet()
        .stream()
        .map(change -> change.getKey() + ": " + change.getValue())
        .toList();
  }
}
