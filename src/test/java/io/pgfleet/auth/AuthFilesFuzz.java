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

/** The HBA, ident and user files: each is read, or refused with its line. */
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
            () -> HbaFile.read(config), () -> UserFile.read(config), () -> IdentMap.read(ident))) {
      try {
        read.run();
      } catch (ConfigException refusal) {
        assertThat(refusal).hasMessageStartingWith(FILE + ":");
      }
    }
  }
}
