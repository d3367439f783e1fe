package io.pgfleet.config;

import org.jspecify.annotations.Nullable;

/**
 * A database as clients name it.
 *
 * @param automatic whether it comes from the {@code *} entry
 */
public record Database(String name, Values values, boolean automatic) {
  /** The name of the admin console's virtual database. */
  public static final String CONSOLE = "pgbouncer";

  /** The database's name on the server. */
  public String serverName() {
    String given = values.get(Settings.DBNAME);
    return given.isEmpty() ? name : given;
  }

  /** The user that every server connection logs in as, if the entry names one. */
  public @Nullable String forcedUser() {
    String user = values.get(Settings.FORCED_USER);
    return user.isEmpty() ? null : user;
  }
}
