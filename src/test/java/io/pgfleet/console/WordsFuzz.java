package io.pgfleet.console;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

/** A console query is split or refused, and a quoted value comes back as it was. */
public final class WordsFuzz {
  private WordsFuzz() {}

  public static void fuzzerTestOneInput(byte[] input) {
    String text = new String(input, UTF_8);
    assertThat(Words.of("SET " + Words.quote(text))).containsExactly("SET", text);
    try {
      Words.of(text);
    } catch (CommandException refusal) {
      assertThat(refusal.report().message()).startsWith("invalid command");
    }
  }
}
