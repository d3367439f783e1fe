package io.pgfleet.sql;

import java.util.ArrayList;
import java.util.List;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * A call of {@code currval} or {@code lastval}. The names are raw strings.
 *
 * @param relation the sequence, or its table if {@code column} is set; empty for any sequence
 * @param column the second argument of {@code pg_get_serial_sequence}; empty if that is not used
 * @param parameter the number of the bind parameter that names the sequence; 0 if none does
 * @param sources the sequences that the same statement advances before the call
 */
public record SequenceRead(String relation, String column, int parameter, List<Source> sources) {
  /** A call of {@code lastval}. */
  public static final SequenceRead ANY = new SequenceRead("", "", 0, List.of());

  /** A call of {@code currval} whose sequence the scan cannot see. */
  public static final SequenceRead COMPUTED = new SequenceRead("", "computed", 0, List.of());

  /** Marks a call such as {@code setval}, which locks a sequence without taking a value. */
  public static final SequenceRead LOCK = new SequenceRead("", "lock", 0, List.of());

  private static final int MAX_SOURCES = 16;
  private static final int MAX_COLUMNS = 200;

  /** This exceeds the length of any quoted name, including its database and schema. */
  private static final int MAX_NAME_BYTES = 400;

  private static final List<String> HARMLESS =
      List.of("pg_catalog", "regclass", "text", "varchar", "cast", "as");

  /**
   * A sequence that a statement advances, or a table that it inserts into.
   *
   * @param columns the columns that the INSERT lists, whose default sequences do not advance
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
   * Finds what a statement surely advances before its first {@code currval}: the sequences of
   * {@code nextval} calls, and the table of an INSERT whose RETURNING list has the {@code currval}.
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

  /** Reads an INSERT's table and columns; null without a column list or DEFAULT VALUES. */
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

  /** Reads {@code currval}'s argument from its parenthesis; {@link #COMPUTED} if it is complex. */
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
