package io.pgfleet.fleet;

/** Says that a node did not reply. FORCE may go on without it, but not after a refusal. */
final class NoAnswerException extends RuntimeException {
  private static final long serialVersionUID = 1;

  NoAnswerException() {
    super(FleetReplies.SILENT, null, false, false);
  }
}
