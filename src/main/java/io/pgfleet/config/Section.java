package io.pgfleet.config;

import java.util.Locale;

/** The sections of an ini file. */
public enum Section {
  PGBOUNCER,
  PGFLEET,
  DATABASES,
  USERS,
  PEERS,
  APPLICATIONS;

  /** Whether the section holds node-wide settings, rather than named entries. */
  boolean isGlobal() {
    return this == PGBOUNCER || this == PGFLEET;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
