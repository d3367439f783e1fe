package io.pgfleet.protocol;

/** How far the linked client's stay on a server has got. */
enum LinkProgress {
  /** It has had no ReadyForQuery from this server. */
  UNANSWERED,
  ANSWERED,
  /** Its ReadyForQuery is kept back for a state query that has yet to begin. */
  READY_HELD,
  QUERYING_STATE_READY_HELD,
  /** A state query that began after its ReadyForQuery had gone. */
  QUERYING_STATE;

  /** What moves it on. */
  enum Event {
    LINKED,
    READY,
    SUSPECT_READY,
    STATE_QUERY_BEGAN,
    STATE_QUERY_ENDED
  }

  LinkProgress after(Event event) {
    return switch (event) {
      case LINKED -> UNANSWERED;
      case READY, STATE_QUERY_ENDED -> ANSWERED;
      case SUSPECT_READY -> READY_HELD;
      case STATE_QUERY_BEGAN -> holdsReady() ? QUERYING_STATE_READY_HELD : QUERYING_STATE;
    };
  }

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
