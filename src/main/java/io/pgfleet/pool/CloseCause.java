package io.pgfleet.pool;

import io.pgfleet.wire.ErrorOrNotice;
import org.jspecify.annotations.Nullable;

/**
 * One connection's end.
 *
 * @param text what the log says
 * @param report what a client is told; null if it has left, or has been told already
 */
public record CloseCause(CloseReason reason, String text, @Nullable ErrorOrNotice report) {
  public CloseCause telling(@Nullable ErrorOrNotice other) {
    return new CloseCause(reason, text, other);
  }

  /** Returns the same cause with a different text for the log than for the client. */
  public CloseCause logging(String other) {
    return new CloseCause(reason, other, report);
  }

  public CloseCause silent() {
    return telling(null);
  }

  /** Returns an error for the client, for callers that must send one. */
  public ErrorOrNotice error() {
    return report != null ? report : ErrorOrNotice.fatal(text);
  }
}
