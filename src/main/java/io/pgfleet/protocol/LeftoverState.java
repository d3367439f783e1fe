package io.pgfleet.protocol;

/** What a client has left on a server that the next one must not meet. */
enum LeftoverState {
  /** A random seed or a loaded library, which nothing but the end of the backend undoes. */
  PERMANENT,
  /** A query in the middle of a pipeline, which can leave PostgreSQL 18 in disorder. */
  QUERY_IN_PIPELINE,
  /** It listens to a client's channels. */
  CHANNELS
}
