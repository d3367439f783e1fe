package io.pgfleet.endpoint;

/**
 * What the fleet has seen of its servers, as named numbers that only rise. Every node comes to have
 * the highest of each, and keeps it across restarts.
 */
public interface ServerHistory {
  /** Gives 0 for a name that was never raised. */
  long get(String name);

  void raise(String name, long value);
}
