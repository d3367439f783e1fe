package io.pgfleet.pool;

import io.pgfleet.wire.Report;
import org.jspecify.annotations.Nullable;

/**
 * One connection's end.
 *
 * @param text what the log says
 * @param report what a client is told; null if it has left, or has been told already
 */
public record Closure(CloseReason reason, String text, @Nullable Report report) {
  public Closure telling(@Nullable Report other) {
    return new Closure(reason, text, other);
  }

  /** With other words for the log than for the client. */
  public Closure logging(String other) {
    return new Closure(reason, other, report);
  }

  public Closure silent() {
    return telling(null);
  }

  /** For those who must say something. */
  public Report error() {
    return report != null ? report : Report.fatal(text);
  }
}
