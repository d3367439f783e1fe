package io.pgfleet.session.internal.catalog;

/** What running some code can mean for the node. */
enum Effect {
  /**
   * It is a user's code, so its server connection must be scrubbed before another client gets it.
   */
  USER_CODE,
  /** It may write or lock, and so must not run twice. */
  SIDE_EFFECT,
  /** Its result depends on the server or the session that runs it. */
  SERVER_SPECIFIC,
  /** It runs SQL that cannot be read, and so may do whatever any code of the database does. */
  UNREAD
}
