package io.pgfleet.console;

import io.pgfleet.wire.Report;

/** A console command that cannot be carried out. Its client is told why. */
final class CommandException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final transient Report report;

  CommandException(String message) {
    this(Report.error(Report.PROTOCOL_VIOLATION, message));
  }

  CommandException(Report report) {
    super(report.message(), null, false, false);
    this.report = report;
  }

  Report report() {
    return report;
  }
}
