package io.pgfleet.wire;

/** A peer broke the protocol, so its connection must close. The message is safe to log and send. */
public final class ProtocolException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public ProtocolException(String message) {
    super(message, null, false, false);
  }
}
