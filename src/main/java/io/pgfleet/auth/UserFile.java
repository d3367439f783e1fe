package io.pgfleet.auth;

import io.pgfleet.config.Config;
import io.pgfleet.config.Line;
import io.pgfleet.config.Settings;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads {@code auth_file}: lines of {@code "name" "password"}. */
final class UserFile {
  private static final Pattern ENTRY =
      Pattern.compile("(?s)\"((?:[^\"]|\"\")*+)\"[^\"]*\"((?:[^\"]|\"\")*+)\".*");

  private UserFile() {}

  /** Each user, with a secret unless the password is empty. */
  static Map<String, Optional<Secret>> read(Config config) {
    Map<String, Optional<Secret>> users = new HashMap<>();
    String file = config.get(Settings.AUTH_FILE);
    if (file.isEmpty()) {
      return users;
    }
    for (Line line : Line.readAll(file, ";#", config.place(Settings.AUTH_FILE))) {
      Matcher entry = ENTRY.matcher(line.text());
      if (!entry.matches()) {
        throw line.error("expected \"name\" \"password\", each in straight double quotes");
      }
      users.put(
          entry.group(1).replace("\"\"", "\""),
          Optional.ofNullable(Secret.parse(entry.group(2).replace("\"\"", "\""))));
    }
    return users;
  }
}
