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
  /** What {@code currval} and {@code lastval} read. */
  SEQUENCE_VALUE,
  /** What {@code setseed} gives to {@code random}. */
  RANDOM_SEED,
  /** A library that LOAD has loaded. */
  LIBRARY;

  /** The kinds about which a server can be asked. */
  public static final Set<SessionStateKind> ASKABLE =
      Set.of(SET, PREPARE, LISTEN, ADVISORY_LOCK, TEMP_TABLE, HELD_CURSOR);

  /** Whether nothing but the end of the backend undoes it. */
  public boolean isPermanent() {
    return this == RANDOM_SEED || this == LIBRARY;
  }

  /** Their names, for a message. */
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
