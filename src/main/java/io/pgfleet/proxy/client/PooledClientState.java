package io.pgfleet.proxy.client;

/** The state of a {@link PooledClient}. */
enum PooledClientState {
  IDLE,
  WAITING,
  /** The client is waiting for a server, and has been sent a notice that says so. */
  WAITING_NOTIFIED,
  LINKED,
  /**
   * The client's plain read is on a server, has just lost its server, or is waiting for a standby.
   */
  READING,
  CLOSED;

  boolean isWaiting() {
    return this == WAITING || this == WAITING_NOTIFIED;
  }

  /** Returns the state as {@code SHOW CLIENTS} shows it. */
  String shown() {
    return switch (this) {
      case WAITING, WAITING_NOTIFIED -> "waiting";
      case LINKED, READING -> "active";
      case IDLE, CLOSED -> "idle";
    };
  }
}
