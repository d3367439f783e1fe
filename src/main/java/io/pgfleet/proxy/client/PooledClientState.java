package io.pgfleet.proxy.client;

/** Where a {@link PooledClient} stands. */
enum PooledClientState {
  IDLE,
  WAITING,
  /** As that, and it has been told so. */
  WAITING_NOTIFIED,
  LINKED,
  /** A server has its plain read or has just died with it, or that waits for a standby. */
  READING,
  CLOSED;

  boolean isWaiting() {
    return this == WAITING || this == WAITING_NOTIFIED;
  }

  /** In {@code SHOW CLIENTS}. */
  String shown() {
    return switch (this) {
      case WAITING, WAITING_NOTIFIED -> "waiting";
      case LINKED, READING -> "active";
      case IDLE, CLOSED -> "idle";
    };
  }
}
