package io.pgfleet.stats;

import java.util.Locale;

/** Why a plain read ran on the primary, although its pool reads from standbys. */
public enum StayReason {
  /** None is up, on the primary's timeline and able to say how far it is. */
  NO_STANDBY,
  /** All were known to lag, so it did not wait. */
  LAGGING,
  /** None caught up within {@code standby_wait}. */
  LATE,
  /** One did, and had no connection for it in that time. */
  BUSY,
  /**
   * A standby failed at it or held it up, or had failed at its shape or its client's settings just
   * before.
   */
  TROUBLE,
  /** Its session is serializable, which no standby can be. */
  SERIALIZABLE;

  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** In {@code SHOW READS}. */
  public String column() {
    return "primary_" + label();
  }
}
