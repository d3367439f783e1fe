package io.pgfleet.endpoint;

/**
 * Records what the fleet has seen of its servers, as named numbers that only rise. Every node
 * eventually learns the highest value of each number, and keeps it across restarts.
 */
public interface ServerHistory {
  /** Gives 0 for a name that was never raised. */
  long get(String name);

  void raise(String name, long value);
}
