package io.pgfleet.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.pgfleet.wire.Frames;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Splits SQL into tokens as PostgreSQL's lexer does, without making garbage. */
public final class SqlLexer {
  private static final int MAX_NAME_BYTES = 63;

  public enum Token {
    WORD,
    QUOTED_WORD,
    STRING,
    PARAMETER,
    SYMBOL,
    END
  }

  public Token token = Token.END;

  /** The offsets of the current token, including its quotes. */
  int start;

  int end;

  /** Whether whitespace or a comment comes before the current token. */
  boolean spaced;

  /** Whether a quote or comment is unclosed, or the server might split the text differently. */
  boolean ambiguous;

  /** If set, this writer receives every token. */
  @Nullable ShapeWriter shape;

  /** Whether we know for sure if the server treats backslashes as escapes in ordinary strings. */
  boolean escapesKnown = true;

  /** Whether the client's encoding may have a backslash as the second byte of a character. */
  boolean ambiguousBytes;

  /** Where the token before this one ended. */
  int lastEnd;

  private byte[] sql = {};
  private int limit;
  private boolean backslashEscapes;

  /** The length of the quote that opens and closes a string. */
  private int quote;

  public void reset(byte[] text, int from, int to, boolean escapes) {
    sql = text;
    end = from;
    limit = to;
    backslashEscapes = escapes;
    ambiguous = false;
    next();
  }

  /** Moves this lexer to the other's current token, for lookahead. */
  SqlLexer copy(SqlLexer other) {
    reset(other.sql, other.start, other.limit, other.backslashEscapes);
    return this;
  }

  public void next() {
    lastEnd = end;
    skipBlanks();
    spaced = end > lastEnd;
    start = end;
    int c = at(end);
    if (end >= limit) {
      token = Token.END;
    } else if (c == '\'' || c == '"') {
      quoted(c, c == '\'' && backslashEscapes);
    } else if ((c | 0x20) == 'e' && at(end + 1) == '\'') {
      start = ++end;
      quoted('\'', true);
    } else if (c == '$') {
      dollar();
    } else if (isLetter(c) || isDigit(c)) {
      token = Token.WORD;
      while (isLetter(at(end)) || isDigit(at(end)) || at(end) == '$') {
        end++;
      }
    } else {
      token = Token.SYMBOL;
      end++;
    }
    if (shape != null) {
      shape.take(this);
    }
  }

  private void skipBlanks() {
    while (end < limit) {
      int c = at(end);
      if (c <= ' ') {
        end++;
      } else if (c == '-' && at(end + 1) == '-') {
        while (end < limit && at(end) != '\n' && at(end) != '\r') {
          end++;
        }
      } else if (c == '/' && at(end + 1) == '*') {
        skipComment();
      } else {
        return;
      }
    }
  }

  private void skipComment() {
    int depth = 0;
    do {
      boolean opens = at(end) == '/' && at(end + 1) == '*';
      boolean closes = at(end) == '*' && at(end + 1) == '/';
      depth += (opens ? 1 : 0) - (closes ? 1 : 0);
      end += opens || closes ? 2 : 1;
    } while (depth > 0 && end < limit);
    ambiguous |= depth > 0;
  }

  private void quoted(int mark, boolean escapes) {
    token = mark == '"' ? Token.QUOTED_WORD : Token.STRING;
    quote = 1;
    // The escapes of U&"..." could spell any name.
    ambiguous |= mark == '"' && end >= 2 && at(end - 1) == '&' && (at(end - 2) | 0x20) == 'u';
    for (end++; end < limit; end++) {
      int c = at(end);
      if (c == '\\' && mark == '\'') {
        ambiguous |= escapes && ambiguousBytes && at(end - 1) >= 0x80;
        ambiguous |= !escapesKnown && at(end + 1) == mark;
        end += escapes ? 1 : 0;
      } else if (c == mark && at(end + 1) == mark) {
        end++;
      } else if (c == mark && !(escapes && skipContinuation())) {
        break;
      }
    }
    ambiguous |= end >= limit;
    end = Math.min(limit, end + 1);
  }

  /** Skips to a string that continues this one on a later line, and inherits its escape rules. */
  private boolean skipContinuation() {
    boolean newLine = false;
    boolean comment = false;
    int next = end + 1;
    for (; next < limit; next++) {
      boolean endsLine = at(next) == '\n' || at(next) == '\r';
      newLine |= endsLine;
      comment = !endsLine && (comment || (at(next) == '-' && at(next + 1) == '-'));
      if (!comment && at(next) > ' ') {
        break;
      }
    }
    boolean continues = newLine && at(next) == '\'';
    end = continues ? next : end;
    return continues;
  }

  /** Whether a number begins with the token. */
  boolean isNumber() {
    return isDigit(at(start)) || (at(start) == '.' && isDigit(at(start + 1)));
  }

  int endOfNumber() {
    boolean radix = at(start) == '0' && "xXoObB".indexOf(at(start + 1)) >= 0;
    int next = radix ? start + 2 : start;
    while (isDigit(at(next))
        || at(next) == '_'
        || (radix ? HexFormat.isHexDigit(at(next)) : at(next) == '.')) {
      next++;
    }
    int digits = at(next + 1) == '-' || at(next + 1) == '+' ? next + 2 : next + 1;
    if ((at(next) | 0x20) == 'e' && isDigit(at(digits))) {
      next = digits;
      while (isDigit(at(next))) {
        next++;
      }
    }
    return next;
  }

  /** Copies the token into {@code out}, and returns its length. */
  int copyTo(byte[] out, int at) {
    System.arraycopy(sql, start, out, at, end - start);
    return end - start;
  }

  private void dollar() {
    int after = end + 1;
    while (isLetter(at(after)) || isDigit(at(after))) {
      after++;
    }
    if (isDigit(at(end + 1)) || at(after) != '$') {
      token = isDigit(at(end + 1)) ? Token.PARAMETER : Token.SYMBOL;
      end = token == Token.PARAMETER ? after : end + 1;
      // Before release 15 the server reads letters after the digits as a word of their own.
      ambiguous |= token == Token.PARAMETER && !isDigits(start + 1, end);
      return;
    }
    token = Token.STRING;
    quote = after + 1 - start;
    end = after + 1;
    while (end + quote <= limit
        && !(sql[end] == '$' && Arrays.equals(sql, start, start + quote, sql, end, end + quote))) {
      end++;
    }
    ambiguous |= end + quote > limit;
    end = Math.min(limit, end + quote);
  }

  /** Whether the token is this keyword, which is given in lower case. */
  public boolean is(String word) {
    return token == Token.WORD && end - start == word.length() && hasAt(start, word);
  }

  /** Whether the token is this name, quoted or not. */
  boolean isNamed(String name) {
    return end - start == name.length() + (token == Token.QUOTED_WORD ? 2 : 0) && startsWith(name);
  }

  /** Whether the token is a name, quoted or not, that starts with the prefix. */
  boolean startsWith(String prefix) {
    int from = token == Token.QUOTED_WORD ? start + 1 : start;
    return isName() && end - from >= prefix.length() && hasAt(from, prefix);
  }

  private boolean hasAt(int from, String word) {
    for (int i = 0; i < word.length(); i++) {
      int c = at(from + i);
      if ((c >= 'A' && c <= 'Z' ? c + ' ' : c) != word.charAt(i)) {
        return false;
      }
    }
    return true;
  }

  public boolean is(char symbol) {
    return token == Token.SYMBOL && at(start) == symbol;
  }

  /** Returns n if the token is the parameter {@code $n}, and otherwise 0. */
  public int parameter() {
    return token == Token.PARAMETER && value().matches("\\$\\d{1,5}")
        ? Integer.parseInt(value().substring(1))
        : 0;
  }

  boolean isName() {
    return token == Token.WORD || token == Token.QUOTED_WORD;
  }

  /** Whether "(" follows the token. This skips at most one space, which suffices for a shape. */
  boolean isBeforeBracket() {
    return at(end) == '(' || (at(end) == ' ' && at(end + 1) == '(');
  }

  boolean endsStatement() {
    return token == Token.END || is(';');
  }

  /** Moves past the token if it is this keyword. */
  boolean take(String word) {
    boolean found = is(word);
    if (found) {
      next();
    }
    return found;
  }

  /**
   * Reads a dotted name, and appends each token as {@code spelling} returns it. If {@code name} is
   * not empty, reading continues only at a dot.
   */
  StringBuilder takeDottedName(StringBuilder name, Function<SqlLexer, String> spelling) {
    for (boolean wantsName = name.isEmpty();
        wantsName ? isName() : is('.');
        wantsName = !wantsName) {
      name.append(spelling.apply(this));
      next();
    }
    return name;
  }

  String written() {
    return text(start, end);
  }

  /** Returns the token as a raw string, unquoted or else lower-cased. Backslash escapes remain. */
  String value() {
    if (token != Token.STRING && token != Token.QUOTED_WORD) {
      return Frames.fold(text(start, end));
    }
    String inner = text(start + quote, Math.max(start + quote, end - quote));
    String mark = text(start, start + 1);
    return mark.equals("$") ? inner : inner.replace(mark + mark, mark);
  }

  String text(int from, int to) {
    return new String(sql, from, to - from, ISO_8859_1);
  }

  /** Decodes a raw UTF-8 name, cut to 63 bytes at a character boundary as in PostgreSQL. */
  public static String truncatedText(String raw) {
    int length = Math.min(raw.length(), MAX_NAME_BYTES);
    while (length > 0 && length < raw.length() && (raw.charAt(length) & 0xC0) == 0x80) {
      length--;
    }
    return Frames.text(raw.substring(0, length));
  }

  private int at(int index) {
    return index < limit ? sql[index] & 0xFF : 0;
  }

  private static boolean isLetter(int c) {
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c >= 0x80;
  }

  private boolean isDigits(int from, int to) {
    int next = from;
    while (next < to && isDigit(at(next))) {
      next++;
    }
    return next == to;
  }

  private static boolean isDigit(int c) {
    return c >= '0' && c <= '9';
  }
}
