package io.pgfleet.protocol;

/** How much of the reply to a request its {@link ClientSink} gets. */
enum ReplyVisibility {
  CLIENT,
  /** The client sees only an error, since the request prepares for the client's next one. */
  ERRORS,
  NOBODY
}
