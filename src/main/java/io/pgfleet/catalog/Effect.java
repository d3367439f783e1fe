package io.pgfleet.catalog;

import io.pgfleet.sql.SqlNames;
import java.util.EnumSet;
import java.util.Map;
import java.util.Set;

/** What running some code can mean for the node. */
enum Effect {
  /**
   * It is a user's code, so its server connection must be scrubbed before another client gets it.
   */
  USER_CODE,
  /** It may write or lock, and so must not run twice. */
  SIDE_EFFECT,
  /** Its result depends on the server or the session that runs it. */
  SERVER_SPECIFIC,
  /** It has DDL, other than for temporary objects. */
  CHANGES_CATALOG,
  /** It writes to a relation whose name it computes, and so may fire any trigger. */
  ANY_RELATION,
  /** It runs other SQL with computed names, and so may call any function. */
  ANY_FUNCTION,
  /** It runs SQL that cannot be read, and so may do whatever any code of the database does. */
  UNREAD;

  /** What SQL with these names does, apart from the code that the names lead to. */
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
