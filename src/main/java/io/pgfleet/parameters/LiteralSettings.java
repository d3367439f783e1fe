package io.pgfleet.parameters;

import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The settings that decide how PostgreSQL reads a statement's literals when it is prepared. {@code
 * search_path} is not one of them, since PostgreSQL reanalyzes a statement when the path changes.
 *
 * @param values the values that the server was known to have; other settings had their defaults
 * @param changes the changes that the client's SQL has made since then, in order
 */
public record LiteralSettings(Parameters values, List<Change> changes) {
  /** The settings used in parse analysis. A change affects later statements of the same query. */
  public static final List<String> PARSE_ANALYSIS_SETTINGS =
      List.of(
          "datestyle",
          "timezone",
          "intervalstyle",
          "array_nulls",
          "transform_null_equals",
          "lc_monetary",
          "xmloption",
          "timezone_abbreviations");

  public static final List<String> NAMES =
      Stream.concat(
              PARSE_ANALYSIS_SETTINGS.stream(),
              Stream.of("client_encoding", "standard_conforming_strings"))
          .toList();

  public static final LiteralSettings DEFAULT = new LiteralSettings(Parameters.NONE, List.of());

  /** The maximum changes kept, far more than one transaction makes. Older ones are dropped. */
  public static final int MAX_CHANGES = 32;

  /** The prefix of the custom settings that save a value on the server while it is overridden. */
  private static final String SAVED = "pgfleet.saved_";

  /** A SET, or with a null value a RESET. */
  public record Change(String name, @Nullable String value, boolean local) {
    /** No valid value of these settings is longer than this. */
    public static final int MAX_LENGTH = 255;
  }

  public LiteralSettings with(List<Change> more) {
    return more.isEmpty()
        ? this
        : new LiteralSettings(
            values,
            Stream.concat(changes.stream(), more.stream())
                .skip(Math.max(0, changes.size() + more.size() - MAX_CHANGES))
                .toList());
  }

  public long bytes() {
    return changes.size() * 100L;
  }

  /** Returns SQL that switches a server from {@code present} to these, for one transaction. */
  public String enter(LiteralSettings present) {
    List<String> names = namesWith(present);
    return select(
        Stream.of(
                names.stream().map(name -> copy(name, SAVED + name)),
                names.stream().map(name -> set(name, values.get(name))),
                changes.stream().map(change -> set(change.name, change.value)))
            .flatMap(calls -> calls));
  }

  /** SQL that undoes {@link #enter}. */
  public String leave(LiteralSettings present) {
    return select(namesWith(present).stream().map(name -> copy(SAVED + name, name)));
  }

  private List<String> namesWith(LiteralSettings other) {
    return NAMES.stream().filter(name -> mentions(name) || other.mentions(name)).toList();
  }

  private boolean mentions(String name) {
    return values.get(name) != null || changes.stream().anyMatch(each -> each.name.equals(name));
  }

  private static String select(Stream<String> calls) {
    return calls.collect(Collectors.joining(", ", "SELECT ", ""));
  }

  private static String set(String name, @Nullable String value) {
    return call(name, value == null ? "NULL" : SettingsSql.literal(value));
  }

  private static String copy(String from, String to) {
    return call(to, "pg_catalog.current_setting('" + from + "')");
  }

  private static String call(String name, String value) {
    return "pg_catalog.set_config('" + name + "', " + value + ", true) IS NULL";
  }
}
