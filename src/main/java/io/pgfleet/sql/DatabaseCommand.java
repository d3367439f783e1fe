package io.pgfleet.sql;

import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/**
 * A statement that creates a database, or that PostgreSQL runs only while nobody else is connected
 * to a database.
 *
 * @param wanted the database that must have no other sessions; empty if the text names none
 * @param created the name of the new or renamed database; empty if there is none
 * @param forced whether the server ends the other sessions, instead of waiting for them
 */
public record DatabaseCommand(String wanted, String created, boolean forced) {
  private static final String DEFAULT_TEMPLATE = "template1";

  /** Whether the text may be such a command. An ordinary query pays only this two-letter test. */
  public static boolean mayStart(ByteBuf in, int from, int to) {
    int at = from;
    while (at < to && (in.getByte(at) & 0xFF) <= ' ') {
      at++;
    }
    if (to - at < Short.BYTES) {
      return false;
    }
    return switch (in.getShort(at) | 0x2020) {
      case 'd' << 8 | 'r', 'c' << 8 | 'r', 'a' << 8 | 'l', '-' << 8 | '-', '/' << 8 | '*' -> true;
      default -> false;
    };
  }

  /** Parses the first statement. Returns null if it is not a database command. */
  public static @Nullable DatabaseCommand read(SqlLexer words) {
    if (words.take("drop")) {
      return words.take("database") ? drop(words) : null;
    } else if (words.take("create")) {
      return words.take("database") ? create(words) : null;
    }
    return words.take("alter") && words.take("database") ? alter(words) : null;
  }

  private static DatabaseCommand drop(SqlLexer words) {
    boolean conditional = words.is("if");
    String name = takeName(words);
    if (conditional && words.take("exists")) {
      name = takeName(words);
    }
    boolean forced = false;
    for (; !words.endsStatement(); words.next()) {
      forced |= words.is("force");
    }
    return new DatabaseCommand(name, "", forced);
  }

  private static DatabaseCommand create(SqlLexer words) {
    String name = takeName(words);
    String template = DEFAULT_TEMPLATE;
    words.take("with");
    while (!words.endsStatement()) {
      words.take("connection");
      String option = takeName(words);
      // Skip the equals sign, and the sign of a number.
      while (words.is('=') || words.is('-') || words.is('+')) {
        words.next();
      }
      boolean usual = words.is("default");
      String value = takeName(words);
      template = option.equals("template") && !usual ? value : template;
    }
    return new DatabaseCommand(template, name, false);
  }

  private static @Nullable DatabaseCommand alter(SqlLexer words) {
    String name = takeName(words);
    if (words.take("rename") && words.take("to")) {
      return new DatabaseCommand(name, takeName(words), false);
    }
    return (words.take("set") || words.take("with") || words.is("tablespace"))
            && words.is("tablespace")
        ? new DatabaseCommand(name, "", false)
        : null;
  }

  private static String takeName(SqlLexer words) {
    if (words.endsStatement()) {
      return "";
    }
    String raw = words.value();
    words.next();
    return SqlLexer.truncatedText(raw);
  }
}
