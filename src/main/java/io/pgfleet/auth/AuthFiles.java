package io.pgfleet.auth;

import io.pgfleet.common.Digests;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Line;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Supplies the lines of the user, HBA and ident files, from disk or from a pushed generation. Files
 * are keyed by setting name; an included file by {@code @} and its path from the HBA file's folder.
 */
final class AuthFiles {
  private final Config config;
  private final Map<String, List<Line>> carried;
  private final Map<String, List<Line>> read = new TreeMap<>();

  /** If {@code carried} is empty, the files that the configuration names are read from disk. */
  AuthFiles(Config config, Map<String, List<Line>> carried) {
    this.config = config;
    this.carried = carried;
  }

  boolean areCarried() {
    return !carried.isEmpty();
  }

  boolean has(Setting<String> file) {
    return areCarried() ? carried.containsKey(file.name()) : !config.get(file).isEmpty();
  }

  List<Line> lines(Setting<String> file, String commentMarks) {
    return lines(
        file.name(),
        () -> Line.readAll(config.get(file), commentMarks, config.place(file)),
        config.place(file));
  }

  List<Line> included(Path path, Line namedAt) {
    return lines(
        "@" + path,
        () ->
            Line.readAll(
                Path.of(config.get(Settings.AUTH_HBA_FILE)).resolveSibling(path).toString(),
                "#",
                namedAt.place()),
        namedAt.place());
  }

  private List<Line> lines(String name, Supplier<List<Line>> own, String namedAt) {
    List<Line> lines = areCarried() ? carried.get(name) : own.get();
    if (lines == null) {
      throw new ConfigException(namedAt, "the generation does not carry " + name);
    }
    read.put(name, lines);
    return lines;
  }

  /** Returns the lines of every file that has been requested so far. */
  Map<String, List<Line>> read() {
    return read;
  }

  /** Returns a digest per setting, ignoring comments, outer spaces and the order of users. */
  Map<String, Long> digests() {
    Map<String, Long> digests = new TreeMap<>();
    read.forEach(
        (name, lines) -> {
          Stream<String> texts =
              name.equals(Settings.AUTH_FILE.name())
                  ? new TreeMap<>(UserFile.passwords(lines))
                      .entrySet().stream().map(user -> user.getKey() + "\0" + user.getValue())
                  : lines.stream().map(Line::text);
          digests.merge(
              name.startsWith("@") ? Settings.AUTH_HBA_FILE.name() : name,
              Digests.of(texts),
              (one, other) -> one * 31 + other);
        });
    return digests;
  }
}
