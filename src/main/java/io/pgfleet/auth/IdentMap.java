package io.pgfleet.auth;

import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Line;
import io.pgfleet.config.Settings;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/** One map of {@code auth_ident_file}: which system names may log in as which users. */
record IdentMap(Map<String, List<HbaToken>> usersBySystemName) {
  /** Reads the maps. An invalid line is skipped with a warning, since lines only grant access. */
  static IdentFile read(AuthFiles files) {
    Map<String, IdentMap> maps = new HashMap<>();
    List<String> warnings = new ArrayList<>();

    List<Line> lines;
    try {
      lines =
          files.has(Settings.AUTH_IDENT_FILE)
              ? files.lines(Settings.AUTH_IDENT_FILE, "#")
              : List.of();
    } catch (ConfigException e) {
      return new IdentFile(
          maps, List.of(e.getMessage() + "; no rule names a map, so remove auth_ident_file"), e);
    }
    for (Line line : lines) {
      try {
        add(line, maps);
      } catch (ConfigException e) {
        warnings.add(e.getMessage() + " (the line is passed over)");
      }
    }
    return new IdentFile(maps, warnings, null);
  }

  private static void add(Line line, Map<String, IdentMap> maps) {
    List<HbaToken> words = HbaToken.fields(line).stream().flatMap(List::stream).toList();
    if (words.size() != 3) {
      throw line.error("expected a map's name, a system name and a user");
    }
    // Create the map even if this line is skipped, or a rule that names it would be refused.
    IdentMap map = maps.computeIfAbsent(words.get(0).text(), name -> new IdentMap(new HashMap<>()));
    if (words.get(1).text().startsWith("/")) {
      throw line.error("regular expressions are not supported; list the names");
    }
    map.usersBySystemName
        .computeIfAbsent(words.get(1).text(), name -> new ArrayList<>())
        .add(words.get(2));
  }

  boolean lets(Predicate<String> vouched, String user) {
    return usersBySystemName.entrySet().stream()
        .anyMatch(
            entry ->
                entry.getValue().stream().anyMatch(word -> word.covers(user))
                    && vouched.test(entry.getKey()));
  }
}
