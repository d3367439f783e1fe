package io.pgfleet.stats;

import java.util.Locale;

/** What can happen to a plain read. */
public enum ReadEvent {
  /** It was answered as one. */
  PLAIN,
  /** It was written behind another client's. */
  PIPELINED,
  TAKEN_BACK,
  RETRIED,
  /** A standby answered it. */
  STANDBY;

  /** In {@code SHOW READS}. */
  public String column() {
    return name().toLowerCase(Locale.ROOT);
  }
}
