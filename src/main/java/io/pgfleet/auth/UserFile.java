package io.pgfleet.auth;

import io.pgfleet.config.Line;
import io.pgfleet.config.Settings;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads {@code auth_file}: lines of {@code "name" "password"}. */
final class UserFile {
  private static final Pattern ENTRY =
      Pattern.compile("(?s)\"((?:[^\"]++|\"\")*+)\"[^\"]*\"((?:[^\"]++|\"\")*+)\".*");

  private UserFile() {}

  /** Returns each user's secret, which is absent if the password is empty. */
  static Map<String, Optional<Secret>> read(AuthFiles files) {
    Map<String, Optional<Secret>> users = new HashMap<>();
    if (files.has(Settings.AUTH_FILE)) {
      passwords(files.lines(Settings.AUTH_FILE, ";#"))
          .forEach(
              (user, password) -> users.put(user, Optional.ofNullable(Secret.parse(password))));
    }
    return users;
  }

  /** Each user's password or secret, as it is written. */
  static Map<String, String> passwords(List<Line> lines) {
    Map<String, String> passwords = new HashMap<>();
    for (Line line : lines) {
      Matcher entry = ENTRY.matcher(line.text());
      if (!entry.matches()) {
        throw line.error("expected \"name\" \"password\", each in straight double quotes");
      }
      passwords.put(entry.group(1).replace("\"\"", "\""), entry.group(2).replace("\"\"", "\""));
    }
    return passwords;
  }
}
