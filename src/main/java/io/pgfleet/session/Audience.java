package io.pgfleet.session;

/** Who gets the reply to a request. */
enum Audience {
  CLIENT,
  /** The request is ours, made for the client's next one, and so its error is the client's. */
  ERRORS,
  NOBODY
}
