package io.pgfleet.console;

import io.pgfleet.fleet.Member;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * Lets the census catch up with nodes that have gone, before a command that needs every node.
 *
 * <p>Neither a goodbye nor silence is enough to go on without a node: it may serve until its
 * process ends, and only the fence shows that.
 */
final class DepartedNodes {
  private static final long MOST_NANOS = TimeUnit.SECONDS.toNanos(8);
  private static final Duration PATIENCE = Duration.ofSeconds(1);
  private static final long POLL_MILLIS = 25;

  /** For which a node that has just gone silent may still be in the last census. */
  private static final long FIRST_NANOS = TimeUnit.MILLISECONDS.toNanos(1500);

  private DepartedNodes() {}

  /** Completes when the fences have no more to tell, or the time is up. It never fails. */
  static Future<Void> counted(Parts parts) {
    return counted(parts, System.nanoTime());
  }

  /** A node that was killed a moment ago still counts as heard, so each of those is asked. */
  private static Future<Void> counted(Parts parts, long start) {
    List<Member> heard = parts.fleet().members().stream().filter(Member::isHeard).toList();
    return parts
        .fleet()
        .requests()
        .ask(heard, "ping", new JsonObject(), PATIENCE)
        .compose(answers -> countedAgain(parts, start, !answers.failed().isEmpty()));
  }

  private static Future<Void> countedAgain(Parts parts, long start, boolean unanswered) {
    long waited = System.nanoTime() - start;
    boolean lost =
        parts.fleet().members().stream()
            .anyMatch(member -> member.presence() == Member.Presence.LOST);
    if (waited > MOST_NANOS
        || !(unanswered || parts.fleet().awaitsCensus() || (lost && waited < FIRST_NANOS))) {
      return Future.succeededFuture();
    }
    parts.budget().recount();
    return parts.control().owner().timer(POLL_MILLIS).compose(later -> counted(parts, start));
  }
}
