package io.pgfleet.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Recovers the {@code application_name} that a client gave. PostgreSQL cuts the name short and
 * replaces each byte that is not printable ASCII, so that different names can look the same. All
 * strings here are raw.
 */
public final class ApplicationName {
  /** A name that was cut at a character boundary has at least this many bytes. */
  private static final int MIN_CUT_BYTES = 60;

  private static final int MAX_STATEMENT_BYTES = 1024;
  private static final Pattern UNPRINTABLE = Pattern.compile("[^ -~]");
  private static final Pattern SETS =
      Pattern.compile("(?i)set (session |local )?\"?application_name\"? ?(=|to) ?\\?;?");

  private ApplicationName() {}

  /**
   * Returns the first of the client's own names that the server would spell so, or else that
   * spelling.
   */
  public static String asGiven(String spelled, @Nullable String... given) {
    for (String name : given) {
      // PostgreSQL 16 and later write the byte in hexadecimal.
      if (name != null
          && (matches(name, spelled)
              || matches(UNPRINTABLE.matcher(name).replaceAll("?"), spelled)
              || matches(
                  UNPRINTABLE
                      .matcher(name)
                      .replaceAll(bad -> "\\\\x%02x".formatted((int) bad.group().charAt(0))),
                  spelled))) {
        return name;
      }
    }
    return spelled;
  }

  private static boolean matches(String whole, String spelled) {
    return spelled.length() < MIN_CUT_BYTES ? whole.equals(spelled) : whole.startsWith(spelled);
  }

  /** Whether a statement of this shape sets the name to a literal. */
  public static boolean isSetBy(byte[] shape, int length) {
    return length < MIN_CUT_BYTES
        && SETS.matcher(new String(shape, 0, length, ISO_8859_1)).matches();
  }

  /** Returns the literal of such a statement, or null if it is not a string. */
  public static @Nullable String in(ByteBuf sql, int index, int length) {
    byte[] text = ByteBufUtil.getBytes(sql, index, Math.min(length, MAX_STATEMENT_BYTES));
    SqlLexer lexer = new SqlLexer();
    lexer.reset(text, 0, text.length, false);
    while (lexer.token != SqlLexer.Token.STRING && lexer.token != SqlLexer.Token.END) {
      lexer.next();
    }
    return lexer.token == SqlLexer.Token.STRING ? lexer.value() : null;
  }
}
