package io.pgfleet.parameters;

import static java.util.Objects.requireNonNull;

import io.pgfleet.wire.Frames;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Writes the SQL that changes a server's parameters to a client's. It uses SET wherever it can,
 * since SET takes no snapshot and needs no privilege on a function.
 */
public final class SettingsSql {
  public static final String AUTHORIZATION = "session_authorization";
  public static final String ROLE = "role";
  public static final String READ_ONLY = "default_transaction_read_only";

  /** The settings whose value SET quotes as one name, unless it is given as a list. */
  private static final Set<String> LISTS_OF_NAMES =
      Set.of(
          "search_path",
          "temp_tablespaces",
          "local_preload_libraries",
          "session_preload_libraries");

  /** A name in such a list, quoted or bare. */
  private static final Pattern ITEM = Pattern.compile("\"((?:[^\"]|\"\")*+)\"|[^\\s,]++");

  /** A name that PostgreSQL spells without quotes. */
  private static final Pattern BARE = Pattern.compile("[a-z_][a-z0-9_]*");

  /** Matches a setting name that SET can express: ASCII, with no part long enough to be cut. */
  private static final Pattern SPELLABLE = Pattern.compile("[\\w$]{1,63}+(\\.[\\w$]{1,63}+){0,9}");

  private SettingsSql() {}

  public static boolean isIdentity(String name) {
    return name.equals(AUTHORIZATION) || name.equals(ROLE);
  }

  public static boolean hasIdentity(Parameters parameters) {
    return parameters.get(AUTHORIZATION) != null || parameters.get(ROLE) != null;
  }

  /**
   * Returns the statements that change {@code from} to {@code to}. The login role can usually set
   * the most, so any other role is dropped first, and the client's role is set last.
   *
   * @param asRole whether to set the client's role first, for settings that only it may change
   */
  public static List<String> statements(
      Parameters from, Parameters to, ServerParameters server, boolean asRole) {
    Set<String> names = new TreeSet<>(from.values().keySet());
    names.addAll(to.values().keySet());
    names.removeIf(name -> isIdentity(name) || Objects.equals(from.get(name), to.get(name)));
    List<String> statements = new ArrayList<>();
    if (from.get(AUTHORIZATION) != null) {
      statements.add(assignment(AUTHORIZATION, null, false, server));
    }
    if (hasIdentity(from)) {
      statements.add(assignment(ROLE, null, false, server));
    }
    int dropped = statements.size();
    if (names.contains("datestyle")) {
      // A value such as "ISO" keeps the present field order, which must be the default one.
      statements.add(assignment("datestyle", null, false, server));
    }
    names.forEach(name -> statements.add(assignment(name, to.get(name), false, server)));
    statements.addAll(
        asRole ? dropped : statements.size(),
        Stream.of(AUTHORIZATION, ROLE)
            .filter(name -> to.get(name) != null)
            .map(name -> assignment(name, to.get(name), false, server))
            .toList());
    return statements;
  }

  /** Returns one statement that sets a value, or restores the default if the value is null. */
  public static String assignment(
      String name, @Nullable String value, boolean local, ServerParameters server) {
    boolean list = value != null && LISTS_OF_NAMES.contains(name);
    List<String> items = list ? items(requireNonNull(value)) : List.of();
    if (!SPELLABLE.matcher(name).matches()
        || (list && !spelling(items).equals(value) && server.maySetConfig())) {
      // SET cannot express this name, or would change how SHOW spells this list.
      return "SELECT pg_catalog.set_config(%s, %s, %b) IS NULL"
          .formatted(literal(name), value == null ? "NULL" : literal(value), local);
    }
    String values =
        value == null
            ? "DEFAULT"
            : items.isEmpty()
                ? literal(value)
                : items.stream().map(SettingsSql::literal).collect(Collectors.joining(", "));
    return (local ? "SET LOCAL \"" : "SET \"") + name.replace(".", "\".\"") + "\" TO " + values;
  }

  private static List<String> items(String list) {
    return ITEM.matcher(list)
        .results()
        .map(
            item ->
                item.group(1) == null
                    ? Frames.fold(item.group())
                    : item.group(1).replace("\"\"", "\""))
        .toList();
  }

  /** Returns a list as SHOW prints it after SET, except that SHOW also quotes keywords. */
  private static String spelling(List<String> items) {
    return items.isEmpty()
        ? "\"\""
        : items.stream()
            .map(
                item ->
                    BARE.matcher(item).matches() ? item : '"' + item.replace("\"", "\"\"") + '"')
            .collect(Collectors.joining(", "));
  }

  /** Quotes a string in plain ASCII, so it reads the same under any encoding or backslash rule. */
  public static String literal(String raw) {
    StringBuilder text = new StringBuilder("E'");
    for (int i = 0; i < raw.length(); i++) {
      char c = raw.charAt(i);
      if (c < ' ' || c > '~' || c == '\'' || c == '\\') {
        text.append("\\x").append(HexFormat.of().toHexDigits((byte) c));
      } else {
        text.append(c);
      }
    }
    return text.append('\'').toString();
  }
}
