package io.pgfleet.stats;

import java.util.Locale;

/** What became of a client whose server connection was lost. */
public enum LossOutcome {
  /** The client was between transactions, and noticed nothing. */
  KEPT,
  /** The start of the client's transaction ran again on another connection. */
  REPEATED,
  /** The same, because the server had become read-only. */
  REDIRECTED,
  /** The client got error 40001, and kept its connection. */
  ROLLED_BACK,
  /** The client was closed with error 08007. */
  UNKNOWN,
  CLOSED;

  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }
}
