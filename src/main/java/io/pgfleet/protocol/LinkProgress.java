package io.pgfleet.protocol;

/** How far a link has got, from the client's first request to the state query after its last. */
enum LinkProgress {
  /** The client has had no ReadyForQuery from this server connection. */
  UNANSWERED,
  ANSWERED,
  /** The client's ReadyForQuery is held back for a state query that has not yet begun. */
  READY_HELD,
  QUERYING_STATE_READY_HELD,
  /** A state query is running, and the client already has its ReadyForQuery. */
  QUERYING_STATE;

  boolean isAnswered() {
    return this != UNANSWERED;
  }

  boolean holdsReady() {
    return this == READY_HELD || this == QUERYING_STATE_READY_HELD;
  }

  boolean isQueryingState() {
    return this == QUERYING_STATE || this == QUERYING_STATE_READY_HELD;
  }
}
