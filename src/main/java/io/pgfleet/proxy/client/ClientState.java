package io.pgfleet.proxy.client;

/**
 * Where a {@link PooledClient}'s present request is. A request runs in one of three ways:
 *
 * <pre>
 * IDLE -+-> QUEUED -+-> PREPARING -+-> RELAYING <-> QUERYING_STATE       over a Link
 *       |           |              |     (each of these three) -> SERVER_LOST
 *       |           |              |
 *       |           +--------------+-> READING -> READ_LOST              in a ReadBatch
 *       |
 *       +-> AWAITING_STANDBY -> STANDBY_QUEUED -> STANDBY_PREPARING      as a StandbyRead
 *                                -> STANDBY_READING -> STANDBY_LOST
 * </pre>
 *
 * <p>A request that is answered or cancelled returns the client to IDLE. A read that is taken back,
 * and a request that its server never saw, return it to QUEUED. Any state can become CLOSED. {@link
 * #mayBecome} has the whole table.
 */
enum ClientState {
  /** The client has no request that needs a server. */
  IDLE,
  QUEUED,
  /** The client has a server connection, which is being tested or given its parameters. */
  PREPARING,
  RELAYING,
  /** The server is being asked what the client's last transaction left behind. */
  QUERYING_STATE,
  /** The link has lost its server connection, and {@link Recovery} decides what the client gets. */
  SERVER_LOST,
  READING,
  /** The read has lost its server connection, and waits before it runs again. */
  READ_LOST,
  /** The read waits until a standby is known to have replayed enough. */
  AWAITING_STANDBY,
  STANDBY_QUEUED,
  STANDBY_PREPARING,
  STANDBY_READING,
  STANDBY_LOST,
  CLOSED;

  boolean mayBecome(ClientState next) {
    return switch (next) {
      case IDLE -> this != QUERYING_STATE;
      case QUEUED -> this != QUERYING_STATE && this != QUEUED;
      case PREPARING -> this == QUEUED;
      // A replication client gets its server connection at its login.
      case RELAYING -> this == PREPARING || this == QUERYING_STATE || this == IDLE;
      case QUERYING_STATE -> this == RELAYING;
      case SERVER_LOST -> isLinked();
      case READING -> this == PREPARING || this == QUEUED;
      case READ_LOST -> this == READING;
      // A read that had to wait for the catalog is judged on the server that checked it.
      case AWAITING_STANDBY -> this == IDLE || this == PREPARING;
      case STANDBY_QUEUED -> this == AWAITING_STANDBY;
      case STANDBY_PREPARING -> this == STANDBY_QUEUED;
      case STANDBY_READING -> this == STANDBY_PREPARING || this == STANDBY_QUEUED;
      case STANDBY_LOST -> this == STANDBY_READING;
      case CLOSED -> true;
    };
  }

  /** Whether the request is queued, or its server connection is being prepared. */
  boolean awaitsServer() {
    return this == QUEUED || this == PREPARING;
  }

  boolean isLinked() {
    return this == PREPARING || this == RELAYING || this == QUERYING_STATE;
  }

  boolean isOnReadPath() {
    return this == READING || this == READ_LOST || isOnStandby();
  }

  boolean isOnStandby() {
    return switch (this) {
      case AWAITING_STANDBY, STANDBY_QUEUED, STANDBY_PREPARING, STANDBY_READING, STANDBY_LOST ->
          true;
      default -> false;
    };
  }

  /** Returns the state as {@code SHOW CLIENTS} shows it. */
  String shown() {
    return this == QUEUED ? "waiting" : this == IDLE || this == CLOSED ? "idle" : "active";
  }
}
