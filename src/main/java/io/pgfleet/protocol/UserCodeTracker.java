package io.pgfleet.protocol;

import static java.util.Objects.requireNonNullElse;

import io.netty.buffer.ByteBuf;
import io.pgfleet.catalog.Catalog;
import io.pgfleet.catalog.CatalogWatch;
import io.pgfleet.catalog.Reach;
import io.pgfleet.sql.SequenceRead;
import io.pgfleet.sql.SessionStateKind;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.SqlNames;
import io.pgfleet.stats.Shape;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frontend;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.commons.lang3.Range;
import org.jspecify.annotations.Nullable;

/**
 * Asks the catalog what code the linked client's statements can run beyond their text, and has the
 * connection scrubbed after any user's code.
 *
 * <p>A statement that the catalog cannot judge, because it lacks a name or is out of date, is
 * judged again when its transaction has ended and the catalog has been checked.
 */
final class UserCodeTracker {
  /** Past this many statements to be judged again, a transaction counts as unread. */
  private static final int MAX_DEFERRED = 200;

  /** The functions for large objects, which drivers call by OID, all have OIDs in these ranges. */
  private static final List<Range<Integer>> LARGE_OBJECT_FUNCTIONS =
      List.of(Range.of(715, 715), Range.of(952, 964), Range.of(1004, 1004), Range.of(3170, 3172));

  private static final int SET_CONFIG = 2078;
  private static final int SETSEED = 1599;

  private static final SqlFindings MAY_READ_SEQUENCES =
      SqlFindings.ofSequenceRead(SequenceRead.ANY);

  private static final SqlFindings MAY_CREATE_TEMPORARIES =
      SqlFindings.suspecting(Set.of(SessionStateKind.TEMP_TABLE));

  private final ProtocolState protocol;
  private final Set<SqlNames> deferred = new HashSet<>();

  /** Whether the present transaction has DDL, which no other connection can see yet. */
  private boolean changesCatalog;

  /** The survey from before a statement that may have run DDL unseen; 0 if there was none. */
  private long catalogBeforeDdl;

  private boolean mayDraw;
  private long now;

  UserCodeTracker(ProtocolState protocol) {
    this.protocol = protocol;
  }

  /** Notes the time, before each of the client's messages. */
  void request(long time) {
    now = time;
  }

  /** Adds what hidden code may do to the findings of the statement that is about to run. */
  SqlFindings withHiddenCode(SqlFindings findings) {
    mayDraw = false;
    protocol.transaction().examine(findings, protocol.queryTracker().entering());
    SqlFindings all = add(findings, findings, protocol.queryTracker().entering());
    for (int i = 0; i < findings.commands().size(); i++) {
      ClientStatement executed =
          protocol.session().statements.executedBy(findings.commands().get(i));
      if (executed != null) {
        Shape shape = executed.shapeFor(protocol.session());
        protocol.transaction().examineExecuted(executed, shape);
        all = add(all, executed.findings, shape);
      }
    }
    return all;
  }

  /** Returns what a fast-path call may do. Such a call names its function by OID. */
  SqlFindings ofFunctionCall(int oid) {
    if (LARGE_OBJECT_FUNCTIONS.stream().anyMatch(range -> range.contains(oid))) {
      return SqlFindings.NONE;
    }
    SqlFindings call =
        switch (oid) {
          case SET_CONFIG -> SqlFindings.ofSettings(Set.of(), true);
          case SETSEED -> SqlFindings.suspecting(Set.of(SessionStateKind.RANDOM_SEED));
          default -> SqlFindings.ANYTHING.plus(SqlFindings.ofSequenceRead(SequenceRead.COMPUTED));
        };
    return add(call, SqlFindings.UNREAD, null);
  }

  private SqlFindings add(SqlFindings all, SqlFindings own, @Nullable Shape shape) {
    ShapeAnalysis analysis = own.names() == null && shape != null ? ShapeAnalysis.of(shape) : null;
    SqlNames names =
        analysis != null ? analysis.names : requireNonNullElse(own.names(), SqlNames.ANY);
    if (names.isEmpty()) {
      return all;
    }
    changesCatalog |= names.has(SqlNames.Trait.CHANGES_CATALOG);
    if (!protocol.settings().followsSql()) {
      return all;
    }
    CatalogWatch watch = protocol.catalog();
    Catalog latest = watch.latest();
    Reach reach = analysis != null ? analysis.reachIn(latest) : reachOf(names, latest);
    boolean unknown =
        reach.unknownFunction() || (reach.unknownRelation() && !protocol.session().hasTemporaries);
    boolean unsure =
        unknown
            || changesCatalog
            || reach.mayChangeCatalog()
            || watch.current(now) == null
            || analysis == null;
    mayDraw |=
        reach.userCode() || (names.has(SqlNames.Trait.WRITES) && names.has(SqlNames.Trait.SEVERAL));
    if (!unsure || watch.isUnreadable(now) || !names.has(SqlNames.Trait.QUERY)) {
      return all.plus(conclude(names, reach, unsure));
    }
    deferred.add(deferred.size() < MAX_DEFERRED ? names : SqlNames.ANY);
    catalogBeforeDdl = reach.mayChangeCatalog() && latest != null ? latest.id : catalogBeforeDdl;
    return all.plus(reach.findings())
        .plus(
            unknown && protocol.status() != Backend.FAILED ? MAY_READ_SEQUENCES : SqlFindings.NONE);
  }

  private static Reach reachOf(SqlNames names, @Nullable Catalog catalog) {
    return catalog == null ? Reach.withoutCatalog(names) : catalog.reachOf(names);
  }

  /**
   * Acts on the last word about a statement, and gives what it is suspected of.
   *
   * @param unsure whether the catalog that gave the reach may be out of date, or there was none
   */
  private SqlFindings conclude(SqlNames names, Reach reach, boolean unsure) {
    if (unsure || reach.userCode() || reach.hasUnknownName() || names.has(SqlNames.Trait.BLOCK)) {
      protocol.scrub().require();
    }
    if (unsure && reach.hasUnknownName()) {
      // A function that cannot be read may set a custom setting of any name.
      return reach
          .findings()
          .plus(SqlFindings.ANYTHING)
          .plus(SqlFindings.ofSettings(Set.of(), reach.unknownFunction()));
    }
    // With pg_temp first in search_path, any new table is a temporary one.
    boolean mayCreate = names.has(SqlNames.Trait.CHANGES_CATALOG) || reach.mayChangeCatalog();
    return mayCreate ? reach.findings().plus(MAY_CREATE_TEMPORARIES) : reach.findings();
  }

  /** Gives the findings of a Parse, whose parameter types follow its text at the index. */
  SqlFindings ofParse(SqlFindings findings, ByteBuf in, int typesIndex) {
    Catalog latest = protocol.catalog().latest();
    return latest != null && latest.hasTypesWithEffects() && Frontend.hasUserTypes(in, typesIndex)
        ? findings.withNames(SqlNames.ANY)
        : findings;
  }

  /** Whether the last statement that was looked at may draw from a sequence itself. */
  boolean mayDraw() {
    return mayDraw;
  }

  boolean hasDeferred() {
    return !deferred.isEmpty();
  }

  /** Judges the deferred statements by a freshly checked catalog, which is null on failure. */
  void judgeDeferred(@Nullable Catalog catalog) {
    for (SqlNames names : deferred) {
      Reach reach = reachOf(names, catalog != null ? catalog : protocol.catalog().latest());
      protocol.possibleChanges().raise(conclude(names, reach, catalog == null), null);
    }
    deferred.clear();
    if (catalogBeforeDdl != 0 && catalog != null && catalog.id != catalogBeforeDdl) {
      protocol.catalog().announceChange();
    }
    catalogBeforeDdl = 0;
  }

  /**
   * Runs at each COMMIT and idle ReadyForQuery, before the client gets it. {@code last} says that
   * no request follows.
   */
  void transactionEnded(boolean last) {
    if (changesCatalog) {
      changesCatalog = !last;
      protocol.catalog().announceChange();
    }
  }

  void link() {
    if (!deferred.isEmpty()) {
      deferred.clear();
      protocol.scrub().require();
    }
    changesCatalog = false;
  }
}
