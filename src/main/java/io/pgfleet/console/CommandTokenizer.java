package io.pgfleet.console;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.commons.lang3.StringUtils;

/** Splits a console query into words. Quotes keep a word whole, and comments are dropped. */
public final class CommandTokenizer {
  /** This limit is far above the longest command. */
  private static final int MAX_WORDS = 64;

  /** Limits a name or a value, since some parsers of settings take more than linear time. */
  private static final int MAX_CHARACTERS = 64 << 10;

  /** An error repeats this much of a word, which is more than any keyword or setting's name. */
  private static final int MAX_SHOWN = 128;

  private static final String SPACES = " \t\n\013\f\r";
  private static final String WORD_ENDS = SPACES + "=;'\"";

  private CommandTokenizer() {}

  public static List<String> of(String sql) {
    List<String> words = new ArrayList<>();
    boolean over = false;
    int at = 0;
    while (at < sql.length()) {
      char first = sql.charAt(at);
      if (first == ';' || SPACES.indexOf(first) >= 0) {
        over |= first == ';' && !words.isEmpty();
        at++;
      } else if (sql.startsWith("--", at)) {
        int end = sql.indexOf('\n', at);
        at = end < 0 ? sql.length() : end;
      } else if (sql.startsWith("/*", at)) {
        at = closing(sql, "*/", at + 2, "comment");
      } else if (over) {
        throw invalid("the console takes one at a time");
      } else if (words.size() == MAX_WORDS) {
        throw invalid("it has too many words");
      } else {
        at = first == '\'' || first == '"' ? quoted(sql, at, words) : bare(sql, at, words);
      }
    }
    return words;
  }

  /** Adds the word that starts here, and says where it ends. */
  private static int bare(String sql, int start, List<String> words) {
    int end = start + 1;
    while (sql.charAt(start) != '='
        && end < sql.length()
        && WORD_ENDS.indexOf(sql.charAt(end)) < 0) {
      end++;
    }
    words.add(sql.substring(start, end));
    return end;
  }

  private static int quoted(String sql, int start, List<String> words) {
    String quote = sql.substring(start, start + 1);
    int end = start;
    do {
      end = closing(sql, quote, end + 1, "quote");
    } while (sql.startsWith(quote, end));
    words.add(sql.substring(start + 1, end - 1).replace(quote + quote, quote));
    return end;
  }

  /** Returns the index just after the next mark. */
  private static int closing(String sql, String mark, int from, String what) {
    int found = sql.indexOf(mark, from);
    if (found < 0) {
      throw invalid("a " + what + " is not closed");
    }
    return found + mark.length();
  }

  private static CommandException invalid(String cause) {
    return new CommandException("invalid command: " + cause + ", use SHOW HELP;");
  }

  static void checkLength(String word) {
    if (word.length() > MAX_CHARACTERS) {
      throw invalid("a name or value is too long (the limit is " + MAX_CHARACTERS + ")");
    }
  }

  /** Shortens a text for use in an error. */
  static String brief(String text) {
    return StringUtils.abbreviate(text, MAX_SHOWN);
  }

  /** Returns a word in lower case. It is cut first, since the JDK can take quadratic time. */
  static String name(String word) {
    return brief(word).toLowerCase(Locale.ROOT);
  }

  /** Quotes a value, so that it is read as one word. */
  public static String quote(String value) {
    return "'" + value.replace("'", "''") + "'";
  }
}
