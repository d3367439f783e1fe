package io.pgfleet.console;

import io.pgfleet.fleet.Member;
import io.pgfleet.fleet.Topic;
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
  private static final long MAX_NANOS = TimeUnit.SECONDS.toNanos(8);
  private static final Duration REPLY_TIMEOUT = Duration.ofSeconds(1);
  private static final long POLL_MILLIS = 25;

  /** For which a node that has just gone silent may still be in the last census. */
  private static final long FIRST_NANOS = TimeUnit.MILLISECONDS.toNanos(1500);

  private DepartedNodes() {}

  /** Completes when the fences have no more to tell, or the time is up. It never fails. */
  static Future<Void> awaitCensus(NodeComponents components) {
    return awaitCensus(components, System.nanoTime());
  }

  /** A node that was killed a moment ago still counts as heard, so each of those is asked. */
  private static Future<Void> awaitCensus(NodeComponents components, long start) {
    List<Member> heard = components.fleet().members().stream().filter(Member::isHeard).toList();
    return components
        .fleet()
        .requests()
        .ask(heard, Topic.PING, new JsonObject(), REPLY_TIMEOUT)
        .compose(answers -> countedAgain(components, start, !answers.failed().isEmpty()));
  }

  private static Future<Void> countedAgain(
      NodeComponents components, long start, boolean unanswered) {
    long waited = System.nanoTime() - start;
    boolean lost =
        components.fleet().members().stream()
            .anyMatch(member -> member.presence() == Member.Presence.LOST);
    if (waited > MAX_NANOS
        || !(unanswered || components.fleet().awaitsCensus() || (lost && waited < FIRST_NANOS))) {
      return Future.succeededFuture();
    }
    components.budget().recount();
    return components
        .control()
        .owner()
        .timer(POLL_MILLIS)
        .compose(later -> awaitCensus(components, start));
  }
}
