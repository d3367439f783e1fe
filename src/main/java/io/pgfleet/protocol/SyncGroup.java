package io.pgfleet.protocol;

/** Where the client is in a run of extended messages, which one error voids up to its Sync. */
enum SyncGroup {
  /** The last request was a Sync or a simple query. */
  CLOSED,
  /** The client has sent extended messages, and no Sync or simple query since. */
  OPEN,
  /** The server ignores everything until a Sync that the client has yet to send. */
  SKIPPING
}
