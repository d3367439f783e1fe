package io.pgfleet.console;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A console query is split or refused as its grammar says, and a quoted value comes back as it was.
 */
public final class CommandTokenizerFuzz {
  private static final int MAX_WORDS = 64;
  private static final Pattern TOKEN =
      Pattern.compile(
          "(?s)\\G(?:\\s|--[^\\n]*+|/\\*.*?\\*/|(?<end>;)|'(?<single>(?:[^']++|'')*+)'"
              + "|\"(?<double>(?:[^\"]++|\"\")*+)\"|(?<bare>=|(?!/\\*)[^\\s=;'\"]++))");

  private CommandTokenizerFuzz() {}

  public static void fuzzerTestOneInput(byte[] input) {
    String text = new String(input, UTF_8);
    assertThat(CommandTokenizer.of("SET " + CommandTokenizer.quote(text)))
        .containsExactly("SET", text);
    Optional<List<String>> expected = byGrammar(text);
    try {
      assertThat(Optional.of(CommandTokenizer.of(text))).isEqualTo(expected);
    } catch (CommandException refusal) {
      assertThat(expected).isEmpty();
      assertThat(refusal.report().message()).startsWith("invalid command");
    }
  }

  /** The words of one command; empty if the text is anything else. */
  private static Optional<List<String>> byGrammar(String text) {
    List<String> words = new ArrayList<>();
    Matcher token = TOKEN.matcher(text);
    int read = 0;
    int wordsOfFirstCommand = 0;
    while (token.find()) {
      read = token.end();
      if (token.group("single") != null) {
        words.add(token.group("single").replace("''", "'"));
      } else if (token.group("double") != null) {
        words.add(token.group("double").replace("\"\"", "\""));
      } else if (token.group("bare") != null) {
        words.add(token.group("bare"));
      } else if (token.group("end") != null && wordsOfFirstCommand == 0) {
        wordsOfFirstCommand = words.size();
      }
    }
    boolean oneCommand = wordsOfFirstCommand == 0 || wordsOfFirstCommand == words.size();
    return read == text.length() && oneCommand && words.size() <= MAX_WORDS
        ? Optional.of(words)
        : Optional.empty();
  }
}
