package io.pgfleet.stats;

import java.util.Locale;

/** Why a plain read ran on the primary, although its pool reads from standbys. */
public enum StayReason {
  /** No standby is up, on the primary's timeline and able to report its replay position. */
  NO_STANDBY,
  /** Every standby was known to lag, so the read did not wait. */
  LAGGING,
  /** No standby caught up within {@code standby_wait}. */
  LATE,
  /** A standby caught up, but had no connection for the read within {@code standby_wait}. */
  BUSY,
  /**
   * A standby failed or blocked the read, or recently failed its shape or its client's settings.
   */
  TROUBLE,
  /** The client's session is serializable, which a standby does not support. */
  SERIALIZABLE;

  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** Returns the column's name in {@code SHOW READS}. */
  public String column() {
    return "primary_" + label();
  }
}
