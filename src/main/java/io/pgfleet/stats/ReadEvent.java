package io.pgfleet.stats;

import java.util.Locale;

/** What can happen to a plain read. */
public enum ReadEvent {
  /** The read was answered as a plain read. */
  PLAIN,
  /** The read was sent behind another client's read on the same connection. */
  PIPELINED,
  TAKEN_BACK,
  RETRIED,
  /** A standby answered the read. */
  STANDBY;

  /** Returns the column's name in {@code SHOW READS}. */
  public String column() {
    return name().toLowerCase(Locale.ROOT);
  }
}
