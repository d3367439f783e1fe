package io.pgfleet.protocol;

/** Why the reading of a client's messages stopped. */
public enum RequestProgress {
  /** Reading can go on. For a client without a server, the next message needs one. */
  CONTINUE,
  /** The rest of a message has yet to arrive. */
  NEED_MORE_BYTES,
  /** The next message must wait for a reply from the server. */
  WAIT_FOR_SERVER,
  /** The next message is Terminate. */
  TERMINATE
}
