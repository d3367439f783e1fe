package io.pgfleet.catalog;

import io.pgfleet.sql.SqlNames;
import java.util.EnumSet;
import java.util.Map;
import java.util.Set;

/** The consequences of running some code, as far as they matter to the pooler. */
enum Effect {
  /** The code is user-defined, so the connection must be scrubbed before another client uses it. */
  USER_CODE,
  /** The code may write or lock, and so must not run twice. */
  SIDE_EFFECT,
  /** The result depends on the server or the session that runs the code. */
  SERVER_SPECIFIC,
  /** The code reads the time at which its transaction began, as {@code now()} does. */
  TRANSACTION_TIME,
  /** The code runs DDL, other than for temporary objects. */
  CHANGES_CATALOG,
  /** The code writes to a relation whose name it computes, and so may fire any trigger. */
  ANY_RELATION,
  /** The code runs other SQL with computed names, and so may call any function. */
  ANY_FUNCTION,
  /** The code runs unreadable SQL, and so may do anything that any code in the database does. */
  UNREAD;

  /** Returns the effects of the SQL itself, without those of the code that its names lead to. */
  static Set<Effect> of(SqlNames names) {
    Set<Effect> effects = EnumSet.noneOf(Effect.class);
    Map.of(
            SqlNames.Trait.CHANGES_CATALOG, CHANGES_CATALOG,
            SqlNames.Trait.DYNAMIC_WRITE, ANY_RELATION,
            SqlNames.Trait.DYNAMIC, ANY_FUNCTION,
            SqlNames.Trait.UNREAD, UNREAD)
        .forEach(
            (trait, effect) -> {
              if (names.has(trait)) {
                effects.add(effect);
              }
            });
    return effects;
  }
}
