package io.pgfleet.auth;

import io.pgfleet.config.Config;
import io.pgfleet.config.Line;
import io.pgfleet.config.Settings;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/** One map of {@code auth_ident_file}: which system names may log in as which users. */
record IdentMap(Map<String, List<Word>> usersBySystemName) {
  /** The file's maps, by name. */
  static Map<String, IdentMap> read(Config config) {
    Map<String, IdentMap> maps = new HashMap<>();
    String file = config.get(Settings.AUTH_IDENT_FILE);
    if (file.isEmpty()) {
      return maps;
    }
    for (Line line : Line.readAll(file, "#", config.place(Settings.AUTH_IDENT_FILE))) {
      List<Word> words = Word.fields(line).stream().flatMap(List::stream).toList();
      if (words.size() != 3) {
        throw line.error("expected a map's name, a system name and a user");
      }
      if (words.get(1).text().startsWith("/")) {
        throw line.error("regular expressions are not supported; list the names");
      }
      maps.computeIfAbsent(words.get(0).text(), name -> new IdentMap(new HashMap<>()))
          .usersBySystemName
          .computeIfAbsent(words.get(1).text(), name -> new ArrayList<>())
          .add(words.get(2));
    }
    return maps;
  }

  boolean lets(Predicate<String> vouched, String user) {
    return usersBySystemName.entrySet().stream()
        .anyMatch(
            entry ->
                entry.getValue().stream().anyMatch(word -> word.covers(user))
                    && vouched.test(entry.getKey()));
  }
}
