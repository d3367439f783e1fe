package io.pgfleet.config;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Scratch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;

/**
 * An ini is read and can be shown, or is refused with its place. It means the same as a Windows
 * editor saves it, with comments between its lines, and when its assignments are written out again.
 */
public final class IniFuzz {
  private static final Path FILE = Scratch.file("");

  private IniFuzz() {}

  public static void fuzzerTestOneInput(byte[] input) throws IOException {
    // An %include leads only to the file itself.
    String text =
        new String(input, UTF_8)
            .replaceAll("(?i)%include[^\\r\\n]*", "%include " + FILE)
            .replace("\uFEFF", "");
    Optional<Map<String, Entry>> meaning = meaning(text);
    if (meaning.isPresent()) {
      assertThat(meaning.get()).isNotEmpty();
      String rewritten =
          IniFile.read(FILE.toString()).stream()
              .map(IniFuzz::write)
              .collect(joining("", "[pgbouncer]\n", ""));
      assertThat(meaning(rewritten)).isEqualTo(meaning);
    }
    assertThat(meaning(text.lines().collect(joining("\r\n", "\uFEFF", "\r\n")))).isEqualTo(meaning);
    assertThat(meaning(text.lines().collect(joining(" \n; pool_mode = x\n\n# [x]\n\t"))))
        .isEqualTo(meaning);
  }

  private static String write(Assignment assignment) {
    return "[%s]\n\"%s\" = %s\n"
        .formatted(
            assignment.section(), assignment.key().replace("\"", "\"\""), assignment.value());
  }

  /** Empty if it is refused. */
  private static Optional<Map<String, Entry>> meaning(String text) throws IOException {
    Files.writeString(FILE, text);
    try {
      return Optional.of(Entry.all(Config.of(FILE.toString(), IniFile.read(FILE.toString()))));
    } catch (ConfigException refusal) {
      assertThat(refusal).hasMessageStartingWith(FILE.toString());
      return Optional.empty();
    }
  }
}
