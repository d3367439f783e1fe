package io.pgfleet.catalog;

import io.pgfleet.sql.SequenceRead;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.SqlNames;
import io.pgfleet.stats.ReadVerdict;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import java.util.function.LongPredicate;
import java.util.stream.LongStream;

/**
 * One survey of a database, as a graph from names to the code behind them.
 *
 * <p>Objects are keyed by unqualified name, so all objects with the same name are merged. That can
 * cost speed, but never hides code.
 */
public final class Catalog {
  /** The maximum number of custom settings that a server is asked about after unreadable SQL. */
  private static final int MAX_GUESSED_SETTINGS = 500;

  private static final AtomicLong SERIAL = new AtomicLong();

  /** A node of the graph: what one name's own code does, and the keys that the code leads to. */
  static final class Code {
    final Set<Effect> effects = EnumSet.noneOf(Effect.class);
    SqlFindings findings = SqlFindings.NONE;
    long[] edges = {};
  }

  /** Identifies the survey, so that a cached result can refer to it without keeping it alive. */
  public final long id = SERIAL.incrementAndGet();

  final String digest;
  private final BuiltIns builtIns;

  /** The sorted keys of all user-defined functions and relations. */
  private final long[] known;

  private final Map<Long, Code> nodes;

  /** The state that any code in the database, or any code behind a relation, may leave behind. */
  private final SqlFindings ofAnyCode;

  private final SqlFindings ofAnyRelation;
  private final boolean hasTypesWithEffects;

  Catalog(String digest, BuiltIns builtIns, long[] known, Map<Long, Code> nodes) {
    this.digest = digest;
    this.builtIns = builtIns;
    this.known = known;
    this.nodes = nodes;
    // Most names in a function's body are columns and keywords, which lead nowhere.
    for (Code node : nodes.values()) {
      node.edges = Arrays.stream(node.edges).filter(this::leadsSomewhere).distinct().toArray();
    }
    ofAnyCode = guess(collectAll(key -> true));
    ofAnyRelation =
        guess(collectAll(key -> NameKind.READ.isKindOf(key) || NameKind.WRITE.isKindOf(key)));
    hasTypesWithEffects = collectAll(NameKind.TYPE::isKindOf).effects.contains(Effect.SIDE_EFFECT);
  }

  private Code collectAll(LongPredicate keys) {
    return collect(nodes.keySet().stream().mapToLong(Long::longValue).filter(keys));
  }

  /** Keeps only the findings that a server can confirm, since a guess must not pin a client. */
  private static SqlFindings guess(Code code) {
    return code.findings.detectableOnly(MAX_GUESSED_SETTINGS);
  }

  /** Whether some user-defined type has side effects, such as a domain with a volatile check. */
  public boolean hasTypesWithEffects() {
    return hasTypesWithEffects;
  }

  private boolean leadsSomewhere(long key) {
    return implied(key).anyMatch(nodes::containsKey);
  }

  /** Returns the key, plus the READ key for a WRITE key, since a write also reads its relation. */
  private static LongStream implied(long key) {
    return NameKind.WRITE.isKindOf(key)
        ? LongStream.of(key, NameKind.READ.key(key))
        : LongStream.of(key);
  }

  /** Works out what SQL with these names can run. */
  public Reach reachOf(SqlNames names) {
    Code all = collect(NameKind.keysOf(names));
    Set<Effect> ofCalls =
        collect(NameKind.keysOf(names).filter(NameKind.FUNCTION::isKindOf)).effects;
    names.entries().mapToObj(builtIns::effectsOf).forEach(ofCalls::addAll);
    all.effects.addAll(ofCalls);
    all.effects.addAll(Effect.of(names));
    boolean unread = all.effects.contains(Effect.UNREAD);
    SqlFindings findings = all.findings.plus(guessFor(all.effects));
    boolean unknownFunction = names.entries().anyMatch(this::isMissingFunction);
    boolean unknownRelation = names.entries().anyMatch(this::isMissingRelation);
    ReadVerdict verdict = ReadVerdict.PLAIN;
    if (unknownFunction
        || ofCalls.contains(Effect.SIDE_EFFECT)
        || ofCalls.contains(Effect.SERVER_SPECIFIC)
        || names.entries().anyMatch(builtIns::isUnlistedStable)) {
      verdict = ReadVerdict.FUNCTION;
    } else if (unread || all.effects.contains(Effect.SIDE_EFFECT)) {
      verdict = unread ? ReadVerdict.UNREADABLE : ReadVerdict.HIDDEN_WRITE;
    } else if (unknownRelation || all.effects.contains(Effect.SERVER_SPECIFIC)) {
      verdict = ReadVerdict.CATALOG;
    }
    return new Reach(
        // DDL names functions and tables without running them.
        names.has(SqlNames.Trait.QUERY) ? findings : findings.detectableOnly(SqlFindings.MAX_NAMES),
        unread || all.effects.contains(Effect.USER_CODE),
        // Only calls count here. A trigger that runs DDL, such as to create partitions, fires too
        // often to be followed by a catalog check each time.
        unread || ofCalls.contains(Effect.CHANGES_CATALOG),
        all.effects.contains(Effect.TRANSACTION_TIME),
        verdict,
        unknownFunction,
        unknownRelation);
  }

  private SqlFindings guessFor(Set<Effect> effects) {
    if (effects.contains(Effect.UNREAD)) {
      return SqlFindings.ANYTHING
          .plus(ofAnyCode)
          .plus(SqlFindings.ofSequenceRead(SequenceRead.ANY));
    } else if (effects.contains(Effect.ANY_FUNCTION)) {
      return ofAnyCode;
    }
    return effects.contains(Effect.ANY_RELATION) ? ofAnyRelation : SqlFindings.NONE;
  }

  /** Merges the effects and findings of every node that can be reached from the keys. */
  private Code collect(LongStream keys) {
    Code sum = new Code();
    Set<Long> seen = new HashSet<>();
    ArrayDeque<Code> open = new ArrayDeque<>();
    LongConsumer visit =
        key -> {
          Code node = nodes.get(key);
          if (node != null && seen.add(key)) {
            open.add(node);
          }
        };
    keys.flatMap(Catalog::implied).forEach(visit);
    for (Code node = open.poll(); node != null; node = open.poll()) {
      sum.effects.addAll(node.effects);
      sum.findings = sum.findings.plus(node.findings);
      Arrays.stream(node.edges).flatMap(Catalog::implied).forEach(visit);
    }
    return sum;
  }

  private boolean isMissingFunction(long entry) {
    return (entry & SqlNames.REQUIRED_FUNCTION) != 0
        && !builtIns.hasFunction(entry)
        && Arrays.binarySearch(known, NameKind.FUNCTION.key(entry)) < 0;
  }

  private boolean isMissingRelation(long entry) {
    return (entry & SqlNames.REQUIRED_RELATION) != 0
        && !builtIns.hasRelation(entry)
        && Arrays.binarySearch(known, NameKind.READ.key(entry)) < 0;
  }
}
