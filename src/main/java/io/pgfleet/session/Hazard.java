package io.pgfleet.session;

/** A kind of state that outlives a transaction. */
public enum Hazard {
  SET,
  PREPARE,
  LISTEN,
  ADVISORY_LOCK,
  TEMP_TABLE,
  HELD_CURSOR
}
