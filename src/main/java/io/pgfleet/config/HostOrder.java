package io.pgfleet.config;

/** The values of {@code load_balance_hosts}. */
public enum HostOrder {
  DISABLE,
  ROUND_ROBIN
}
