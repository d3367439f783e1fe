package io.pgfleet.console;

import io.pgfleet.wire.ErrorOrNotice;

/** A console command that cannot be carried out. Its client is told why. */
final class CommandException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final transient ErrorOrNotice report;

  CommandException(String message) {
    this(ErrorOrNotice.error(ErrorOrNotice.PROTOCOL_VIOLATION, message));
  }

  CommandException(ErrorOrNotice report) {
    super(report.message(), null, false, false);
    this.report = report;
  }

  ErrorOrNotice report() {
    return report;
  }
}
