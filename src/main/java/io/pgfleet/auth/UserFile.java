package io.pgfleet.auth;

import io.pgfleet.config.Line;
import io.pgfleet.config.Settings;
import java.util.ArrayList;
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

  private static final int MAX_WARNINGS = 20;

  private UserFile() {}

  /** Returns each user's secret, which is absent if the password is empty. */
  static Map<String, Optional<Secret>> read(AuthFiles files) {
    return files.has(Settings.AUTH_FILE)
        ? secrets(passwords(files.lines(Settings.AUTH_FILE, ";#")))
        : Map.of();
  }

  static Map<String, Optional<Secret>> secrets(Map<String, String> passwords) {
    Map<String, Optional<Secret>> users = new HashMap<>();
    passwords.forEach(
        (user, password) -> users.put(user, Optional.ofNullable(Secret.parse(password))));
    return users;
  }

  /**
   * Returns a warning for each of the first few lines that repeat a user. The lines must be valid.
   */
  static List<String> repeats(List<Line> lines) {
    Map<String, Line> seen = new HashMap<>();
    List<String> warnings = new ArrayList<>();
    for (Line line : lines) {
      String user = ENTRY.matcher(line.text()).replaceFirst("$1");
      Line earlier = seen.put(user, line);
      if (earlier != null && warnings.size() < MAX_WARNINGS) {
        warnings.add(
            "%s: user \"%s\" is also on %s, and only the last line counts; to accept two passwords for a while, use client_password_grace"
                .formatted(line.place(), user, earlier.place()));
      }
    }
    return warnings;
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
