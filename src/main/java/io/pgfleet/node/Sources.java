package io.pgfleet.node;

import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.IniFile;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import java.util.List;
import java.util.stream.Stream;

/**
 * Where a node's settings come from. Later sources win: the file, local SETs, then the environment
 * and the flags.
 */
public record Sources(
    String file, List<Assignment> inFile, List<Assignment> local, List<Assignment> overrides) {
  /** Reads the file. */
  public static Sources read(String file, List<Assignment> overrides) {
    return new Sources(file, IniFile.read(file), List.of(), overrides);
  }

  public Config config() {
    return Config.of(file, Stream.of(inFile, local, overrides).flatMap(List::stream).toList());
  }

  /** With the file as it is now, and so without local SETs. */
  Sources reread() {
    return read(config().get(Settings.CONFFILE), overrides);
  }

  Sources with(Setting<?> setting, String value) {
    if (overrides.stream().anyMatch(override -> override.key().equals(setting.name()))) {
      throw new ConfigException(
          setting + " is set by the environment or a flag, which comes first");
    }
    Stream<Assignment> others = local.stream().filter(other -> !other.key().equals(setting.name()));
    return new Sources(
        file,
        inFile,
        Stream.concat(
                others, Stream.of(new Assignment(setting.section(), setting.name(), value, "SET")))
            .toList(),
        overrides);
  }
}
