package io.pgfleet.console;

import org.jspecify.annotations.Nullable;

/** Whether the node serves, and the ways to stop it. */
public interface Lifecycle {
  /** The ways to stop. */
  enum Stop {
    NOW,
    WAIT_FOR_SERVERS,
    WAIT_FOR_CLIENTS,
    DRAIN
  }

  /** Whether the node takes new clients. Any thread may ask. */
  boolean isReady();

  void stop(Stop how);

  /** Returns how the node is stopping, or null if it is not. */
  @Nullable Stop stopping();
}
