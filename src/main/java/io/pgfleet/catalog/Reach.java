package io.pgfleet.catalog;

import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.SqlNames;
import io.pgfleet.stats.ReadVerdict;

/**
 * The code that a statement can run although its text does not show it.
 *
 * @param findings the state that this code may leave behind in the session
 * @param userCode whether any of the code is user-defined
 * @param mayChangeCatalog whether a function that the statement calls may run DDL
 * @param readsTransactionTime whether the code asks when its transaction began
 * @param verdict why the statement is not a plain read; {@code PLAIN} if the catalog has no reason
 * @param unknownFunction whether the statement calls a function that the catalog lacks
 * @param unknownRelation whether it names a relation that the catalog lacks
 */
public record Reach(
    SqlFindings findings,
    boolean userCode,
    boolean mayChangeCatalog,
    boolean readsTransactionTime,
    ReadVerdict verdict,
    boolean unknownFunction,
    boolean unknownRelation) {
  public static final Reach NOTHING =
      new Reach(SqlFindings.NONE, false, false, false, ReadVerdict.PLAIN, false, false);

  public static final Reach UNREAD =
      new Reach(SqlFindings.ANYTHING, true, false, true, ReadVerdict.UNREADABLE, false, false);

  /** What must be assumed of a statement when there is no catalog. */
  public static Reach withoutCatalog(SqlNames names) {
    boolean calls = names.callsUnlisted();
    return new Reach(
        SqlFindings.NONE,
        true,
        false,
        false,
        calls ? ReadVerdict.FUNCTION : ReadVerdict.CATALOG,
        calls,
        true);
  }

  public boolean hasUnknownName() {
    return unknownFunction || unknownRelation;
  }
}
