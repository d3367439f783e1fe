package io.pgfleet.protocol;

import io.pgfleet.sql.TransactionModes;
import io.pgfleet.wire.Backend;
import org.jspecify.annotations.Nullable;

/**
 * A transaction that its client has been told of, and that no server has. It is either lazy, or has
 * lost its server. The client's next link begins it on the server.
 *
 * <pre>
 * BEGUN ── a plain read ──▶ HAS_READ
 *   └──────────┬──────────────┘
 *   an error or a cancel ──▶ FAILED ◀── the next request ── LOST
 * </pre>
 */
record ServerlessTransaction(Stage stage, TransactionModes modes) {
  static final ServerlessTransaction FAILED =
      new ServerlessTransaction(Stage.FAILED, TransactionModes.NONE);
  static final ServerlessTransaction LOST =
      new ServerlessTransaction(Stage.LOST, TransactionModes.NONE);

  /** Takes a snapshot, after which PostgreSQL refuses to change the isolation level. */
  static final String FIRST_READ = "SELECT";

  private static final String FAILURE =
      "EXECUTE \"pgfleet: the transaction failed before it got this connection\"";

  enum Stage {
    BEGUN,
    HAS_READ,
    FAILED,
    /** The transaction was rolled back, and the client has yet to get an error. */
    LOST
  }

  static ServerlessTransaction begun(TransactionModes modes) {
    return new ServerlessTransaction(Stage.BEGUN, modes);
  }

  /**
   * Returns the status byte of a ReadyForQuery for a client with this transaction, or with none.
   */
  static byte statusOf(@Nullable ServerlessTransaction transaction) {
    if (transaction == null) {
      return Backend.IDLE;
    }
    return transaction.stage == Stage.FAILED ? Backend.FAILED : Backend.IN_TRANSACTION;
  }

  boolean isHealthy() {
    return stage == Stage.BEGUN || stage == Stage.HAS_READ;
  }

  /** The level is fixed by the first read, even if the server's default changes later. */
  ServerlessTransaction afterRead(TransactionModes.Isolation level) {
    return stage == Stage.BEGUN
        ? new ServerlessTransaction(Stage.HAS_READ, modes.with(level))
        : this;
  }

  ServerlessTransaction afterError() {
    return new ServerlessTransaction(Stage.FAILED, modes);
  }

  /** Returns a query that brings a server to the same point. */
  String sql() {
    return switch (stage) {
      case BEGUN -> modes.begin();
      case HAS_READ -> modes.begin() + "; " + FIRST_READ;
      case FAILED, LOST -> modes.begin() + "; " + FAILURE;
    };
  }
}
