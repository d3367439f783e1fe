package io.pgfleet.config;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Scratch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** An ini is read and can be shown, or is refused with its place. */
public final class IniFuzz {
  private static final Path FILE = Scratch.file("");

  private IniFuzz() {}

  public static void fuzzerTestOneInput(byte[] input) throws IOException {
    // An %include leads only to the file itself.
    Files.writeString(
        FILE, new String(input, UTF_8).replaceAll("(?i)%include[^\\r\\n]*", "%include " + FILE));
    try {
      assertThat(Entry.all(Config.of(FILE.toString(), IniFile.read(FILE.toString())))).isNotEmpty();
    } catch (ConfigException refusal) {
      assertThat(refusal).hasMessageStartingWith(FILE.toString());
    }
  }
}
