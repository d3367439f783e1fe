package io.pgfleet.protocol;

/** How much of the reply to a request its {@link ClientSink} gets. */
enum ReplyVisibility {
  CLIENT,
  /** The request is ours, made for the client's next one, and so its error is the client's. */
  ERRORS,
  NOBODY
}
