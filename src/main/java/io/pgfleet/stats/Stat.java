package io.pgfleet.stats;

/** What is counted for each pool, in the order of the console's columns. */
public enum Stat {
  SERVER_ASSIGNMENTS,
  TRANSACTIONS,
  QUERIES,
  BYTES_RECEIVED,
  BYTES_SENT,
  TRANSACTION_NANOS,
  QUERY_NANOS,
  WAIT_NANOS,
  CLIENT_PARSES,
  SERVER_PARSES,
  BINDS,
  PLAN_ERRORS,

  /** Clients that have logged in. */
  LOGINS
}
