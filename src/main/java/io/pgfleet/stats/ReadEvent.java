package io.pgfleet.stats;

import java.util.EnumSet;
import java.util.Locale;
import java.util.Set;

/** What can happen to a plain read, or to a transaction that has such reads. */
public enum ReadEvent {
  /** The read was answered as a plain read. */
  PLAIN,
  /** The read was sent behind another client's read on the same connection. */
  PIPELINED,
  TAKEN_BACK,
  RETRIED,
  /** A standby answered the read. */
  STANDBY,
  /** The node answered a BEGIN itself. */
  LAZY_BEGUN,
  /** A transaction ended without ever having held a server connection. */
  LAZY_ENDED,
  /** A transaction that held a server connection began with a read that would have needed none. */
  LAZY_POSSIBLE;

  public static final Set<ReadEvent> OF_READS = EnumSet.range(PLAIN, STANDBY);
  public static final Set<ReadEvent> OF_TRANSACTIONS = EnumSet.range(LAZY_BEGUN, LAZY_POSSIBLE);

  /** Returns the column's name in {@code SHOW READS}. */
  public String column() {
    return name().toLowerCase(Locale.ROOT);
  }
}
