package io.pgfleet.session.internal.relay;

/** What a client has left on a server that the next one must not meet. */
public enum Residue {
  /** Settings whose names we do not know. */
  UNKNOWN_SETTINGS,
  /** A query in the middle of a pipeline, which can leave PostgreSQL 18 in disorder. */
  QUERY_IN_PIPELINE,
  /** It listens to a client's channels. */
  CHANNELS
}
