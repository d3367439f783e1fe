package io.pgfleet.console;

import io.vertx.core.Future;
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

  /** Starts a successor on the same ports, drains once that is ready, and gives its process id. */
  Future<Long> restart();

  /** Returns how the node is stopping, or null if it is not. */
  @Nullable Stop stopping();
}
