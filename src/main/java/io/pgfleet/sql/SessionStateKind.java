package io.pgfleet.sql;

import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;

/** A kind of state that outlives a transaction. */
public enum SessionStateKind {
  SET,
  PREPARE,
  LISTEN,
  ADVISORY_LOCK,
  TEMP_TABLE,
  HELD_CURSOR,
  /** The values that {@code currval} and {@code lastval} return. */
  SEQUENCE_VALUE,
  /** The seed that {@code setseed} sets for {@code random}. */
  RANDOM_SEED,
  /** A library that LOAD has loaded. */
  LIBRARY;

  /** The kinds of state that a query on the server can detect. */
  public static final Set<SessionStateKind> DETECTABLE =
      Set.of(SET, PREPARE, LISTEN, ADVISORY_LOCK, TEMP_TABLE, HELD_CURSOR);

  /** Whether this state lasts until the backend exits. */
  public boolean isPermanent() {
    return this == RANDOM_SEED || this == LIBRARY;
  }

  /** Returns the sorted names of the kinds, separated by commas. */
  public static String list(Set<SessionStateKind> kinds) {
    return kinds.stream()
        .map(SessionStateKind::toString)
        .sorted()
        .collect(Collectors.joining(", "));
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
