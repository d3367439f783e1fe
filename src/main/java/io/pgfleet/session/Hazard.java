package io.pgfleet.session;

import java.util.Locale;

/** A kind of state that outlives a transaction. */
public enum Hazard {
  SET,
  PREPARE,
  LISTEN,
  ADVISORY_LOCK,
  TEMP_TABLE,
  HELD_CURSOR;

  /** Whether it lives in one backend, and cannot follow its client to another. */
  public boolean needsPin() {
    return this == ADVISORY_LOCK || this == TEMP_TABLE || this == HELD_CURSOR;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
