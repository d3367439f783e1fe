package io.pgfleet.protocol;

/** How much of the reply to a request its {@link ClientSink} gets. */
enum ReplyVisibility {
  CLIENT,
  /**
   * The client sees only an error. The node sent the request to prepare for the client's next one.
   */
  ERRORS,
  NOBODY
}
