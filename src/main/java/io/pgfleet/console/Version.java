package io.pgfleet.console;

import java.util.ResourceBundle;

/** This release's number, and the PgBouncer release that it stands in for. */
public final class Version {
  public static final String NUMBER =
      ResourceBundle.getBundle("io.pgfleet.console.release").getString("version");

  /** Monitoring tools take the first number in it for PgBouncer's. */
  public static final String FULL = "PgBouncer 1.25.2 (pgfleet " + NUMBER + ")";

  private Version() {}
}
