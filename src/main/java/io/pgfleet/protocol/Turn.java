package io.pgfleet.protocol;

/** How far the linked client's stay on a server has got. */
enum Turn {
  /** It has had no ReadyForQuery from this server. */
  UNANSWERED,
  ANSWERED,
  /** Its ReadyForQuery is kept back for an inquest that has yet to begin. */
  READY_HELD,
  INQUIRING_READY_HELD,
  /** An inquest that began after its ReadyForQuery had gone. */
  INQUIRING;

  /** What moves it on. */
  enum Event {
    LINKED,
    READY,
    SUSPECT_READY,
    INQUEST_BEGAN,
    INQUEST_ENDED
  }

  Turn after(Event event) {
    return switch (event) {
      case LINKED -> UNANSWERED;
      case READY, INQUEST_ENDED -> ANSWERED;
      case SUSPECT_READY -> READY_HELD;
      case INQUEST_BEGAN -> holdsReady() ? INQUIRING_READY_HELD : INQUIRING;
    };
  }

  boolean isAnswered() {
    return this != UNANSWERED;
  }

  boolean holdsReady() {
    return this == READY_HELD || this == INQUIRING_READY_HELD;
  }

  boolean isInquiring() {
    return this == INQUIRING || this == INQUIRING_READY_HELD;
  }
}
