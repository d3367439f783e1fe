package io.pgfleet.proxy.client;

import io.pgfleet.pool.CloseCause;
import io.pgfleet.proxy.server.SocketView;
import org.jspecify.annotations.Nullable;

/** A stage in a client connection's life: startup, login, welcome, then the pool or the console. */
public interface ClientPhase {
  void readable();

  default void writable() {}

  /** Everything that was queued for the client has been written. */
  default void drained() {}

  /** The node is short of memory, and the phase should drop what it can do without. */
  default void shed() {}

  /** The configuration has been reloaded. */
  default void reconfigured() {}

  /** Called when the client's stream ends. It returns true if earlier work must still run. */
  default boolean outlivesSocket() {
    return false;
  }

  /** Whether an error can be written now, without breaking into another message. */
  default boolean canTell() {
    return true;
  }

  /** The connection is closing, and the phase must let go of what it holds. */
  default void end(CloseCause why) {}

  /** What to do about a timeout that has passed; null if none has. */
  @Nullable Runnable overdue(Timeouts.Cache timeouts, long now);

  /** Whether its view has the state {@code login}. */
  default boolean isLoggingIn() {
    return false;
  }

  /** Returns the client's present {@code application_name}, for the log. */
  default String application() {
    return view().application();
  }

  SocketView view();
}
