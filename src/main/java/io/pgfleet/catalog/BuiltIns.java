package io.pgfleet.catalog;

import io.pgfleet.sql.SqlNames;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/** The functions and relations that come with one release of PostgreSQL. */
final class BuiltIns {
  /** Gives one row for each name, with the highest volatility of the functions that have it. */
  static final String QUERY =
      """
      SELECT proname::text, max(provolatile::text) FROM pg_proc WHERE oid < 16384 GROUP BY 1 \
      UNION ALL SELECT relname::text, 'r' FROM pg_class WHERE oid < 16384 AND relkind IN ('r', 'v')""";

  /** The functions that run SQL which they are given, or that read any relation. */
  private static final Pattern RUNS_SQL = Pattern.compile(".*_to_xml.*|ts_stat|ts_rewrite");

  /** Non-volatile functions that read a server's statistics or a backend's state. */
  private static final Pattern SERVER_SPECIFIC =
      Pattern.compile(
          "(pg_(stat|current|show|cursor|prepared|listening|my_temp)|txid_|mxid_).*|current_query");

  private final Map<Long, Set<Effect>> functions = new HashMap<>();

  /** Stable functions that are not on the harmless list, such as {@code current_setting}. */
  private final Set<Long> unlistedStable = new HashSet<>();

  private final Map<Long, Set<Effect>> relations = new HashMap<>();

  void add(String name, String volatility) {
    long hash = SqlNames.hash(name);
    if (volatility.equals("r")) {
      // information_schema's views have common names, so they are recognized by schema instead.
      relations.put(hash, name.startsWith("pg_") ? Set.of(Effect.SERVER_SPECIFIC) : Set.of());
      return;
    }
    functions.put(hash, effectsOf(name, volatility));
    if (volatility.equals("s") && !SqlNames.isHarmlessBuiltIn(name)) {
      unlistedStable.add(hash);
    }
  }

  private static Set<Effect> effectsOf(String name, String volatility) {
    if (SqlNames.isHarmlessBuiltIn(name)) {
      return Set.of();
    } else if (RUNS_SQL.matcher(name).matches()) {
      return Set.of(Effect.USER_CODE, Effect.SIDE_EFFECT, Effect.UNREAD);
    } else if (volatility.equals("v")) {
      return Set.of(Effect.SIDE_EFFECT);
    }
    return SERVER_SPECIFIC.matcher(name).matches() ? Set.of(Effect.SERVER_SPECIFIC) : Set.of();
  }

  boolean hasFunction(long entry) {
    return functions.containsKey(entry & ~SqlNames.FLAGS);
  }

  boolean hasRelation(long entry) {
    return relations.containsKey(entry & ~SqlNames.FLAGS);
  }

  /**
   * Whether the entry calls a stable function that is not on the harmless list. A client that calls
   * one directly may be asking about the server, as with {@code current_setting('port')}. In a view
   * or a policy, such a function reads the client's own settings.
   */
  boolean isUnlistedStable(long entry) {
    return (entry & SqlNames.REQUIRED_FUNCTION) != 0
        && unlistedStable.contains(entry & ~SqlNames.FLAGS);
  }

  /** Returns the effects of the built-in object, if any, that an {@link SqlNames} entry names. */
  Set<Effect> effectsOf(long entry) {
    long hash = entry & ~SqlNames.FLAGS;
    Set<Effect> called = functions.getOrDefault(hash, Set.of());
    if ((entry & SqlNames.REQUIRED_FUNCTION) != 0
        || ((entry & SqlNames.ATTRIBUTE) != 0 && called.contains(Effect.SIDE_EFFECT))) {
      return called;
    }
    return hash == SqlNames.hash("information_schema")
        ? Set.of(Effect.SERVER_SPECIFIC)
        : relations.getOrDefault(hash, Set.of());
  }
}
