package io.pgfleet.session;

import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;

/** A kind of state that outlives a transaction. */
public enum Hazard {
  SET,
  PREPARE,
  LISTEN,
  ADVISORY_LOCK,
  TEMP_TABLE,
  HELD_CURSOR,
  /** What {@code currval} and {@code lastval} read. */
  SEQUENCE_VALUE;

  /** Whether it lives in one backend, and cannot follow its client to another. */
  public boolean needsPin() {
    return this == ADVISORY_LOCK || this == TEMP_TABLE || this == HELD_CURSOR;
  }

  /** Their names, for a message. */
  public static String list(Set<Hazard> hazards) {
    return hazards.stream().map(Hazard::toString).sorted().collect(Collectors.joining(", "));
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
