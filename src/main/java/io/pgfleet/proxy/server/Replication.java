package io.pgfleet.proxy.server;

import io.pgfleet.wire.ProtocolException;
import java.util.Locale;

/** What a client's {@code replication} parameter asks for. */
public enum Replication {
  NONE("false", "no"),
  LOGICAL("database", "database"),
  PHYSICAL("true", "yes");

  /** Returns the value as it is sent to a server. */
  public final String startupValue;

  /** Returns the value as PgBouncer's log spells it. */
  public final String logged;

  Replication(String startupValue, String logged) {
    this.startupValue = startupValue;
    this.logged = logged;
  }

  static Replication of(String value) {
    return switch (value.toLowerCase(Locale.ROOT)) {
      case "database" -> LOGICAL;
      case "true", "t", "on", "yes", "y", "1" -> PHYSICAL;
      case "false", "f", "off", "no", "n", "0" -> NONE;
      default -> throw new ProtocolException("invalid value for parameter \"replication\"");
    };
  }

  /** Returns the value as the console shows it. */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
