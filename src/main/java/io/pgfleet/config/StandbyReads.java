package io.pgfleet.config;

/** The values of {@code standby_reads}. */
public enum StandbyReads {
  OFF,
  CONSISTENT
}
