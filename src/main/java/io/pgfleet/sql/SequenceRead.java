package io.pgfleet.sql;

import java.util.ArrayList;
import java.util.List;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * A call of {@code currval} or {@code lastval}. The names are raw strings.
 *
 * @param relation the sequence, or with a column its table; empty for any sequence
 * @param column the second argument of {@code pg_get_serial_sequence}; empty without that
 * @param parameter the number of the bound value that names the sequence; 0 if none does
 * @param sources what its own statement draws from before the call
 */
public record SequenceRead(String relation, String column, int parameter, List<Source> sources) {
  /** A call of {@code lastval}. */
  public static final SequenceRead ANY = new SequenceRead("", "", 0, List.of());

  /** A call of {@code currval} whose sequence the scan cannot see. */
  public static final SequenceRead COMPUTED = new SequenceRead("", "computed", 0, List.of());

  /**
   * Not a read, but a call such as {@code setval} that locks a sequence without drawing from it.
   */
  public static final SequenceRead LOCK = new SequenceRead("", "lock", 0, List.of());

  private static final int MAX_SOURCES = 16;
  private static final int MAX_COLUMNS = 200;

  /** A quoted name with its database and schema is shorter. */
  private static final int MAX_NAME_BYTES = 400;

  private static final List<String> HARMLESS =
      List.of("pg_catalog", "regclass", "text", "varchar", "cast", "as");

  /**
   * A sequence that a statement advances, or a table that it inserts into.
   *
   * @param columns the table's columns that the statement gives values to, which draw nothing
   */
  public record Source(String relation, List<String> columns) {}

  public static SequenceRead of(@Nullable String relation, String column) {
    return relation == null || relation.length() + column.length() > MAX_NAME_BYTES
        ? COMPUTED
        : new SequenceRead(relation, column, 0, List.of());
  }

  public SequenceRead with(List<Source> drawnFrom) {
    return new SequenceRead(relation, column, parameter, drawnFrom);
  }

  /**
   * Finds what a request has surely drawn from before its first {@code currval}: the sequences of
   * {@code nextval} calls, and the table of an INSERT whose RETURNING list has that call.
   */
  static List<Source> sources(SqlLexer lexer) {
    List<Source> sources = new ArrayList<>();
    Source inserted = null;
    while (!lexer.endsStatement() && !lexer.isNamed("currval") && sources.size() < MAX_SOURCES) {
      if (lexer.take("into")) {
        inserted = target(lexer);
      } else if (lexer.take("returning") && inserted != null) {
        sources.add(inserted);
      } else if (lexer.take("nextval")) {
        sources.add(new Source(lexer.is('(') ? read(lexer).relation : "", List.of()));
      } else if (lexer.is("case")) {
        return List.of();
      } else if (!lexer.isNamed("currval")) {
        lexer.next();
      }
    }
    return lexer.isNamed("currval")
        ? sources.stream()
            .filter(each -> !each.relation.isEmpty() && each.relation.length() <= MAX_NAME_BYTES)
            .toList()
        : List.of();
  }

  /** Reads the table of an INSERT; null if any of its columns may be given a value. */
  private static @Nullable Source target(SqlLexer lexer) {
    String table = lexer.takeDottedName(new StringBuilder(), SqlLexer::written).toString();
    List<String> columns = new ArrayList<>();
    while ((lexer.is('(') || lexer.is(',')) && columns.size() < MAX_COLUMNS) {
      lexer.next();
      columns.add(StringUtils.left(lexer.value(), MAX_NAME_BYTES));
      lexer.next();
    }
    return lexer.is(')') || lexer.is("default") ? new Source(table, columns) : null;
  }

  /** Reads the argument of {@code currval} from its opening parenthesis, as far as it is plain. */
  static SequenceRead read(SqlLexer lexer) {
    List<String> names = new ArrayList<>();
    boolean serial = false;
    int parameter = 0;
    int depth = 0;
    do {
      depth += (lexer.is('(') ? 1 : 0) - (lexer.is(')') ? 1 : 0);
      if (lexer.token == SqlLexer.Token.STRING && lexer.value().indexOf('\\') < 0) {
        names.add(lexer.value());
      } else if (lexer.parameter() > 0) {
        parameter = lexer.parameter();
      } else if (lexer.is("pg_get_serial_sequence")) {
        serial = true;
      } else if (!isHarmless(lexer)) {
        return COMPUTED;
      }
      lexer.next();
    } while (depth > 0);
    if (parameter > 0) {
      return serial || !names.isEmpty() ? COMPUTED : new SequenceRead("", "", parameter, List.of());
    }
    return names.size() == (serial ? 2 : 1)
        ? of(names.get(0), serial ? names.get(1) : "")
        : COMPUTED;
  }

  private static boolean isHarmless(SqlLexer lexer) {
    return "(),:.".chars().anyMatch(symbol -> lexer.is((char) symbol))
        || HARMLESS.stream().anyMatch(lexer::is);
  }
}
