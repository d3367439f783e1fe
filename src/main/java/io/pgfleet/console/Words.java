package io.pgfleet.console;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Splits a console query into words. Quotes keep a name or a value whole, and comments are dropped.
 */
public final class Words {
  private static final Pattern TOKEN =
      Pattern.compile(
          "(?s)\\G(?:\\s++|--[^\\n]*+|/\\*.*?\\*/|(;)|(=|[^\\s=;'\"]++)|'((?:[^']++|'')*+)'|\"((?:[^\"]++|\"\")*+)\")");

  private Words() {}

  public static List<String> of(String sql) {
    List<String> words = new ArrayList<>();
    Matcher token = TOKEN.matcher(sql);
    int end = 0;
    boolean over = false;
    while (token.find()) {
      end = token.end();
      over |= token.group(1) != null && !words.isEmpty();
      String word =
          token.group(3) != null
              ? token.group(3).replace("''", "'")
              : token.group(4) != null ? token.group(4).replace("\"\"", "\"") : token.group(2);
      if (word != null && over) {
        throw new CommandException(
            "invalid command: the console takes one at a time, use SHOW HELP;");
      } else if (word != null) {
        words.add(word);
      }
    }
    if (end < sql.length()) {
      throw new CommandException("invalid command: a quote is not closed, use SHOW HELP;");
    }
    return words;
  }

  /** A value as one word. */
  public static String quote(String value) {
    return "'" + value.replace("'", "''") + "'";
  }
}
