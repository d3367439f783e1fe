package io.pgfleet.config;

/** The values of {@code session_state}. */
public enum SessionState {
  TRACK,
  PRESERVE,
  REJECT,
  OFF
}
