package io.pgfleet.protocol;

/** State that a client has left on a server connection, and that the next client must not meet. */
public enum LeftoverState {
  /** A random seed or a loaded library, which nothing but the end of the backend undoes. */
  PERMANENT,
  /**
   * The client sent a simple query in the middle of a pipeline, which can corrupt the session's
   * state in PostgreSQL 18.
   */
  QUERY_IN_PIPELINE,
  /** The connection is listening to a client's channels. */
  CHANNELS
}
