package io.pgfleet.fleet;

/** A node did not reply at all, which FORCE may pass over, unlike a refusal. */
final class NoAnswerException extends RuntimeException {
  private static final long serialVersionUID = 1;

  NoAnswerException() {
    super(FleetReplies.SILENT, null, false, false);
  }
}
