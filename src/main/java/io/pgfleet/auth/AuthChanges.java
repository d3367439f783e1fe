package io.pgfleet.auth;

import io.pgfleet.config.Line;
import io.pgfleet.config.Settings;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;

/** Describes changes to users and rules. It quotes no line, since a rule can hold a password. */
final class AuthChanges {
  private static final int MAX_NAMED = 50;

  private AuthChanges() {}

  static Map<String, String> passwords(Map<String, List<Line>> files) {
    return UserFile.passwords(files.getOrDefault(Settings.AUTH_FILE.name(), List.of()));
  }

  static List<String> between(Map<String, List<Line>> before, Map<String, List<Line>> after) {
    Map<String, String> old = passwords(before);
    Map<String, String> next = passwords(after);
    List<String> changes = new ArrayList<>();
    list(
        changes,
        "users added",
        next.keySet().stream().filter(user -> !old.containsKey(user)).sorted());
    list(
        changes,
        "users changed",
        next.keySet().stream()
            .filter(user -> old.containsKey(user) && !Objects.equals(old.get(user), next.get(user)))
            .sorted());
    list(
        changes,
        "users removed",
        old.keySet().stream().filter(user -> !next.containsKey(user)).sorted());
    Stream.concat(before.keySet().stream(), after.keySet().stream())
        .filter(file -> !file.equals(Settings.AUTH_FILE.name()))
        .distinct()
        .sorted()
        .forEach(
            file ->
                lines(
                    changes,
                    file,
                    before.getOrDefault(file, List.of()),
                    after.getOrDefault(file, List.of())));
    return changes;
  }

  private static void lines(
      List<String> changes, String file, List<Line> before, List<Line> after) {
    int listed = changes.size();
    list(changes, file + " lines added", lacking(after, before));
    list(changes, file + " lines removed", lacking(before, after));
    if (changes.size() == listed && !texts(before).equals(texts(after))) {
      changes.add(file + ": its lines are in another order");
    }
  }

  /** Returns the file and line number of each line whose text is not in {@code others}. */
  private static Stream<String> lacking(List<Line> lines, List<Line> others) {
    Set<String> known = Set.copyOf(texts(others));
    return lines.stream().filter(line -> !known.contains(line.text())).map(Line::place);
  }

  private static List<String> texts(List<Line> lines) {
    return lines.stream().map(Line::text).toList();
  }

  private static void list(List<String> changes, String what, Stream<String> names) {
    List<String> all = names.toList();
    if (!all.isEmpty()) {
      changes.add(
          what
              + ": "
              + String.join(", ", all.subList(0, Math.min(all.size(), MAX_NAMED)))
              + (all.size() > MAX_NAMED ? ", and " + (all.size() - MAX_NAMED) + " more" : ""));
    }
  }
}
