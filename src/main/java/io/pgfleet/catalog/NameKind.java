package io.pgfleet.catalog;

import io.pgfleet.sql.SqlNames;
import java.util.stream.LongStream;

/** The ways in which a name can lead to code. A name and its kind make one key of the catalog. */
enum NameKind {
  FUNCTION,
  /** A function that can be called with one argument, and so as {@code row.name}. */
  ATTRIBUTE,
  /** A relation that is read, which runs its view's query and its row policies. */
  READ,
  /** A relation that is written to, which also runs its triggers, rules, defaults and checks. */
  WRITE,
  /** A type that a value is converted to, which runs a domain's checks and a cast's function. */
  TYPE,
  OPERATOR,
  /** A nameless key for the code that any statement can run, such as an implicit cast. */
  EVERY_STATEMENT,
  /** A nameless key for the casts to built-in types, since those types have several names. */
  EVERY_CAST,
  /** A nameless key for the event triggers. */
  EVERY_UTILITY;

  /** The key for a name's hash, or for an entry of {@link SqlNames}. */
  @SuppressWarnings("EnumOrdinal") // Keys never leave the process.
  long key(long hash) {
    return (hash & ~SqlNames.FLAGS) | ordinal();
  }

  long key() {
    return key(0);
  }

  boolean isKindOf(long key) {
    return key(key) == key;
  }

  /** The keys to which the names of some SQL lead. */
  static LongStream keysOf(SqlNames names) {
    boolean writes = names.has(SqlNames.Trait.WRITES) || names.has(SqlNames.Trait.UTILITY);
    boolean casts = writes || names.has(SqlNames.Trait.CASTS);
    return LongStream.concat(
        LongStream.of(
            EVERY_STATEMENT.key(),
            (casts ? EVERY_CAST : EVERY_STATEMENT).key(),
            (names.has(SqlNames.Trait.UTILITY) ? EVERY_UTILITY : EVERY_STATEMENT).key()),
        names
            .entries()
            .mapMulti(
                (entry, keys) -> {
                  if ((entry & SqlNames.OPERATOR) != 0) {
                    keys.accept(OPERATOR.key(entry));
                    return;
                  }
                  keys.accept((writes ? WRITE : READ).key(entry));
                  keys.accept(TYPE.key(entry));
                  if ((entry & SqlNames.CALL) != 0) {
                    keys.accept(FUNCTION.key(entry));
                  }
                  if ((entry & SqlNames.ATTRIBUTE) != 0) {
                    keys.accept(ATTRIBUTE.key(entry));
                  }
                }));
  }
}
