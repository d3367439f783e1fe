package io.pgfleet.console;

import io.pgfleet.auth.AuthRules;
import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.Entry;
import io.pgfleet.config.IniFile;
import io.pgfleet.fleet.Generation;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * What a push takes from an ini file.
 *
 * @param passedOver the node settings that the file has
 */
public record PushedFile(Generation.Content content, List<String> passedOver) {
  /** Reads a file. The overrides matter only for finding the user and HBA files. */
  public static PushedFile read(String file, boolean withUsers, List<Assignment> overrides) {
    List<Assignment> lines = IniFile.read(file);
    Generation.Content settings = Generation.Content.ofFile(lines);
    Generation.Content content =
        withUsers
            ? settings.withUsers(
                AuthRules.filesOf(
                    Config.of(
                        file,
                        Stream.concat(
                                lines.stream(), overrides.stream().filter(line -> !line.isShared()))
                            .toList())))
            : settings;
    return new PushedFile(
        content,
        lines.stream()
            .filter(line -> !line.isShared())
            .map(Entry::keyOf)
            .filter(key -> !content.users().containsKey(key))
            .distinct()
            .toList());
  }

  public Optional<String> note() {
    return passedOver.isEmpty()
        ? Optional.empty()
        : Optional.of("passed over, since each node has its own: " + String.join(", ", passedOver));
  }
}
