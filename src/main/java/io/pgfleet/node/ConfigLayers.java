package io.pgfleet.node;

import io.pgfleet.auth.AuthRules;
import io.pgfleet.auth.PushedUsers;
import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Entry;
import io.pgfleet.config.IniFile;
import io.pgfleet.config.Line;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.History;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Where a node's settings come from. Later sources win: the file, the pushed generation, local
 * SETs, then the environment and the flags.
 *
 * @param defaultStateDir stands in for an empty {@code state_dir}
 */
public record ConfigLayers(
    String file,
    List<Assignment> inFile,
    History history,
    List<Assignment> local,
    List<Assignment> overrides,
    String defaultStateDir) {
  public static ConfigLayers read(String file, List<Assignment> overrides) {
    return new ConfigLayers(file, IniFile.read(file), History.NONE, List.of(), overrides, "");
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
    return Config.of(file, layers().values().stream().flatMap(List::stream).toList())
        .withDefaultStateDir(defaultStateDir);
  }

  /** Returns the source of each entry that does not have its default, by key. */
  Map<String, String> origins() {
    Map<String, String> origins = new HashMap<>();
    layers()
        .forEach((layer, lines) -> lines.forEach(line -> origins.put(Entry.keyOf(line), layer)));
    return origins;
  }

  /** Returns the generation's user and HBA files, or none if the node uses its own. */
  Map<String, List<Line>> users() {
    return history.head().content().users();
  }

  /**
   * Returns the users of the generations that another history lacks. Without a grace, nobody needs
   * them.
   */
  List<PushedUsers> pushesSince(History known, Config present) {
    return present.get(Settings.CLIENT_PASSWORD_GRACE).isZero()
        ? List.of()
        : history.generations().stream()
            .filter(
                each ->
                    known.generations().stream().noneMatch(old -> old.hash().equals(each.hash())))
            .map(each -> new PushedUsers(each.content().users(), each.time(), graceOf(each)))
            .toList();
  }

  private Duration graceOf(Generation pushed) {
    Setting<Duration> grace = Settings.CLIENT_PASSWORD_GRACE;
    Stream<Assignment> own = inFile.stream().filter(line -> !pushed.content().whole());
    return Config.of(
            file,
            Stream.of(
                    own,
                    pushed.content().assignments().stream(),
                    local.stream(),
                    overrides.stream())
                .flatMap(lines -> lines)
                .filter(
                    line ->
                        line.section() == grace.section()
                            && line.key().equalsIgnoreCase(grace.name()))
                .toList())
        .get(grace);
  }

  /** Returns a warning for each key of the file, and each file of users, that a push overrides. */
  List<String> shadowed() {
    Generation pushed = history.head();
    String shadows = "generation " + pushed.number() + " by " + pushed.author() + " shadows ";
    List<String> warnings = new ArrayList<>();
    Entry.changes(config(), with(History.NONE).config())
        .forEach(
            (key, change) ->
                warnings.add(
                    key
                        + " is not as in the file, and stays as it was pushed: "
                        + shadows
                        + "the file's line. To keep it, copy the pushed value into the file. FLEET PUSH applies the file, and so would undo it: "
                        + change));
    Map<String, List<Line>> own = users().isEmpty() ? Map.of() : ownUsers();
    if (!own.isEmpty() && !AuthRules.changes(users(), own).isEmpty()) {
      warnings.add(
          "the users stay as they were pushed: "
              + shadows
              + "this node's auth_file and HBA rules. FLEET PUSH WITH USERS applies those files, and so would undo that push: "
              + String.join("; ", AuthRules.changes(users(), own)));
    }
    return warnings;
  }

  /** Returns the node's own user and HBA files. After a push of users they may be unreadable. */
  private Map<String, List<Line>> ownUsers() {
    try {
      return AuthRules.filesOf(with(History.NONE).config());
    } catch (ConfigException e) {
      return Map.of();
    }
  }

  /** Returns a warning for each pushed key that this node overrides. */
  List<String> overriding() {
    return Stream.concat(local.stream(), overrides.stream())
        .filter(own -> history.head().content().assignments().stream().anyMatch(own::sameKey))
        .map(own -> own.key() + " stays as " + own.place() + " has it")
        .toList();
  }

  /** Reads the file again, and drops the local SETs. */
  ConfigLayers reread() {
    return read(config().get(Settings.CONFFILE), overrides)
        .withDefaultStateDir(defaultStateDir)
        .with(history);
  }

  ConfigLayers with(History pushed) {
    return new ConfigLayers(file, inFile, pushed, local, overrides, defaultStateDir);
  }

  ConfigLayers withDefaultStateDir(String folder) {
    return new ConfigLayers(file, inFile, history, local, overrides, folder);
  }

  ConfigLayers with(Setting<?> setting, String value) {
    Assignment set = new Assignment(setting.section(), setting.name(), value, "SET");
    if (overrides.stream().anyMatch(set::sameKey)) {
      throw new ConfigException(
          setting + " is set by the environment or a flag, which comes first");
    }
    return new ConfigLayers(
        file,
        inFile,
        history,
        Stream.concat(local.stream().filter(other -> !other.sameKey(set)), Stream.of(set)).toList(),
        overrides,
        defaultStateDir);
  }

  /** Returns the configuration under some pushed settings, without this node's overrides. */
  Config under(Generation.Content pushed) {
    return Config.of(
        file,
        Stream.of(
                inFile.stream().filter(line -> !pushed.whole() || !line.isShared()),
                pushed.assignments().stream(),
                overrides.stream().filter(line -> !line.isShared()))
            .flatMap(lines -> lines)
            .toList());
  }

  /** Returns what some pushed settings would change, ignoring overrides. It may read files. */
  List<String> changesTo(Generation.Content content) {
    List<String> changes = new ArrayList<>();
    Entry.changes(under(history.head().content()), under(content))
        .forEach((key, change) -> changes.add(key + ": " + change));
    if (users().isEmpty() != content.users().isEmpty()) {
      changes.add(
          users().isEmpty()
              ? "users and HBA rules: each node's own -> pushed"
              : "users and HBA rules: pushed -> each node's own");
    }
    if (!users().equals(content.users())) {
      changes.addAll(
          AuthRules.changes(
              users().isEmpty() ? ownUsers() : users(),
              content.users().isEmpty() ? ownUsers() : content.users()));
    }
    return changes;
  }
}
