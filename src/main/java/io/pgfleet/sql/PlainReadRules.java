package io.pgfleet.sql;

import io.netty.buffer.ByteBuf;
import io.pgfleet.stats.ReadVerdict;
import java.util.Set;

/**
 * Decides from a statement's shape whether it can be a plain read: one SELECT that locks and writes
 * nothing. The catalog then judges the functions and relations that it names.
 */
public final class PlainReadRules {
  private static final Set<String> OPENINGS = Set.of("select", "with", "values", "table");
  private static final Set<String> WRITES = Set.of("into", "insert", "update", "delete", "merge");

  /** The words after FOR that lock rows. FOR UPDATE is caught by {@link #WRITES}. */
  private static final Set<String> LOCKS = Set.of("share", "key", "no");

  private PlainReadRules() {}

  /** Classifies a statement by its shape, which must contain no comments or literals. */
  public static ReadVerdict judge(byte[] shape, int length) {
    SqlLexer lexer = new SqlLexer();
    lexer.reset(shape, 0, length, false);
    while (lexer.is('(')) {
      lexer.next();
    }
    if (!OPENINGS.contains(keyword(lexer))) {
      return ReadVerdict.NO_READ;
    }
    for (String last = ""; lexer.token != SqlLexer.Token.END; lexer.next()) {
      String token = keyword(lexer);
      if (token.equals(";")) {
        return ReadVerdict.SEVERAL_STATEMENTS;
      } else if (!last.equals(".")
          && (WRITES.contains(token) || (last.equals("for") && LOCKS.contains(token)))) {
        return ReadVerdict.LOCKS_OR_WRITES;
      } else if ((lexer.startsWith("pg_") && !lexer.isNamed("pg_catalog"))
          || lexer.isNamed("information_schema")) {
        return lexer.isBeforeBracket() ? ReadVerdict.FUNCTION : ReadVerdict.CATALOG;
      }
      last = token;
    }
    return ReadVerdict.PLAIN;
  }

  /** The token in lower case; empty for a quoted name, which is never a keyword. */
  private static String keyword(SqlLexer lexer) {
    return lexer.token == SqlLexer.Token.QUOTED_WORD ? "" : lexer.value();
  }

  /** Whether the first letters allow a read, so that other statements can skip the full scan. */
  public static boolean mayBeRead(ByteBuf in, int from, int to) {
    int at = firstLetter(in, from, to);
    return (to - at >= 3 && (in.getByte(at) == '/' || in.getByte(at) == '-'))
        || beginsLikeRead(in, at, to);
  }

  /** Whether the first letters are those of a read, with no comment before them. */
  public static boolean beginsLikeRead(ByteBuf in, int from, int to) {
    int at = firstLetter(in, from, to);
    int letters = to - at < 3 ? 0 : in.getUnsignedMedium(at) | 0x202020;
    return letters == ('s' << 16 | 'e' << 8 | 'l')
        || letters == ('w' << 16 | 'i' << 8 | 't')
        || letters == ('v' << 16 | 'a' << 8 | 'l')
        || letters == ('t' << 16 | 'a' << 8 | 'b');
  }

  private static int firstLetter(ByteBuf in, int from, int to) {
    int at = from;
    while (at < to && (in.getUnsignedByte(at) <= ' ' || in.getByte(at) == '(')) {
      at++;
    }
    return at;
  }
}
