package io.pgfleet.common;

import java.util.ResourceBundle;

/** This release's number, and the PgBouncer release that it stands in for. */
public final class Version {
  public static final String NUMBER =
      ResourceBundle.getBundle("io.pgfleet.common.release").getString("version");

  /** The release whose console columns the node has. */
  public static final String PGBOUNCER = "1.25.2";

  /** Monitoring tools take the first number in it for PgBouncer's. */
  public static final String FULL = "PgBouncer " + PGBOUNCER + " (pgfleet " + NUMBER + ")";

  private Version() {}
}
