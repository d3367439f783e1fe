package io.pgfleet.console;

import io.vertx.core.Future;
import java.util.concurrent.TimeUnit;

/**
 * Lets the census catch up with nodes that have gone, before a command that needs every node.
 *
 * <p>A goodbye alone is not enough to go on without a node: it may serve until its process ends,
 * and only the fence shows that.
 */
final class DepartedNodes {
  /** Longer than a node lives after its goodbye. */
  private static final long MOST_NANOS = TimeUnit.SECONDS.toNanos(5);

  private static final long POLL_MILLIS = 25;

  private DepartedNodes() {}

  /** Completes when no fence shows a node that has gone, or the time is up. It never fails. */
  static Future<Void> counted(Parts parts) {
    return counted(parts, System.nanoTime() + MOST_NANOS);
  }

  private static Future<Void> counted(Parts parts, long deadline) {
    if (parts.budget().present().stream().noneMatch(parts.fleet()::hasGone)
        || System.nanoTime() - deadline > 0) {
      return Future.succeededFuture();
    }
    parts.budget().recount();
    return parts.control().owner().timer(POLL_MILLIS).compose(later -> counted(parts, deadline));
  }
}
