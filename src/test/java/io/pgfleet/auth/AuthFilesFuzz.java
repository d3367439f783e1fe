package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.fixture.Scratch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * The HBA, ident and user files: each is read, or refused with its line. Any text in quotes is a
 * name or a password, and only that.
 */
public final class AuthFilesFuzz {
  private static final Path FILE = Scratch.file("");

  private AuthFilesFuzz() {}

  public static void fuzzerTestOneInput(byte[] input) throws IOException {
    // An @ leads only to the file itself.
    Files.writeString(FILE, new String(input, UTF_8).replaceAll("@[^\\s,]*", "@file"));
    Config config =
        Config.of(
            "fuzz",
            Config.overrides(
                Map.of(
                    "PGFLEET_AUTH_HBA_FILE",
                    FILE.toString(),
                    "PGFLEET_AUTH_FILE",
                    FILE.toString())));
    Config ident =
        Config.of("fuzz", Config.overrides(Map.of("PGFLEET_AUTH_IDENT_FILE", FILE.toString())));
    for (Runnable read :
        List.<Runnable>of(
            () -> HbaFile.read(config, own(config)),
            () -> UserFile.read(own(config)),
            () -> IdentMap.read(own(ident)))) {
      try {
        read.run();
      } catch (ConfigException refusal) {
        assertThat(refusal).message().matches("(?s)" + Pattern.quote(FILE + ":") + "[1-9]\\d*: .+");
      }
    }
    quotedTextMeansItself(new String(input, UTF_8).replaceAll("[\\r\\n\\x00\uFFFD]", "?"), config);
  }

  private static void quotedTextMeansItself(String text, Config config) throws IOException {
    if (text.isEmpty()) {
      return;
    }
    String quoted = '"' + text.replace("\"", "\"\"") + '"';
    Files.writeString(FILE, quoted + " " + quoted + "\n");
    assertThat(UserFile.read(own(config))).isEqualTo(Map.of(text, Optional.of(Secret.parse(text))));

    Files.writeString(FILE, "local " + quoted + " " + quoted + " trust # all\n");
    List<HbaRule> rules = HbaFile.read(config, own(config)).rules();
    assertThat(rules).hasSize(1);
    assertThat(rules.get(0).matches(caller(text, text))).isTrue();
    assertThat(rules.get(0).matches(caller(text + "x", text))).isFalse();
    assertThat(rules.get(0).matches(caller(text, text + "x"))).isFalse();
  }

  private static LoginAttempt caller(String user, String database) {
    return new LoginAttempt(user, database, false, null, name -> false, Set.of(), null);
  }

  private static AuthFiles own(Config config) {
    return new AuthFiles(config, Map.of());
  }
}
