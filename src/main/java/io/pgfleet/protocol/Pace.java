package io.pgfleet.protocol;

/** Why the reading of a client's messages stopped. */
public enum Pace {
  /** It has not stopped. */
  GO,
  /** The rest of a message has yet to arrive. */
  HUNGRY,
  /** The next message must wait for a reply from the server. */
  HELD,
  /** The next message is Terminate. */
  LEAVING
}
