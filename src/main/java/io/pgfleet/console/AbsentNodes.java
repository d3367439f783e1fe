package io.pgfleet.console;

import io.pgfleet.budget.Budget;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Member;
import io.pgfleet.fleet.Topic;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;

/** The nodes that this one knows of and does not hear. It runs on the control loop. */
public record AbsentNodes(ControlLoop control, Fleet fleet, Budget budget) {
  public static final String DOWN = "down";
  public static final String UNREACHABLE = "unreachable";
  private static final long MAX_WAIT_NANOS = TimeUnit.SECONDS.toNanos(8);
  private static final Duration REPLY_TIMEOUT = Duration.ofSeconds(1);
  private static final long POLL_MILLIS = 25;

  /** For this long, a node that has just gone silent may still be in the last census. */
  private static final long CENSUS_LAG_NANOS = TimeUnit.MILLISECONDS.toNanos(1500);

  /** For this long, a node that has answered may be between two Hazelcast members. */
  private static final long REJOIN_NANOS = TimeUnit.SECONDS.toNanos(3);

  /** Returns their states by name. A node that only a fence shows is among them. */
  public Map<String, String> states() {
    List<Member> members = fleet.members();
    Map<String, String> states = new TreeMap<>();
    members.stream()
        .filter(member -> !member.isHeard())
        .forEach(
            member ->
                states.put(
                    member.name(), member.presence() == Member.Presence.DEAD ? DOWN : UNREACHABLE));
    budget.unreachable().stream()
        .map(Budget.Unreachable::tag)
        .filter(
            tag ->
                !fleet.isLeaving(tag) && members.stream().noneMatch(member -> member.tag() == tag))
        .forEach(tag -> states.put(Member.nameOf(members, tag), UNREACHABLE));
    return states;
  }

  /**
   * Returns the states that an operator is told. A node that is itself out of touch calls no other
   * unreachable.
   */
  public Map<String, String> reported() {
    Map<String, String> states = states();
    if (fleet.isOutOfTouch()) {
      states.values().removeIf(UNREACHABLE::equals);
    }
    return states;
  }

  /** Returns the names of the nodes that a fence shows, and that are not among these members. */
  List<String> onFenceBesides(List<Member> members) {
    return budget.unreachable().stream()
        .map(Budget.Unreachable::tag)
        .distinct()
        .filter(tag -> members.stream().noneMatch(member -> member.tag() == tag))
        .map(tag -> Member.nameOf(fleet.members(), tag))
        .toList();
  }

  /**
   * Lets the census catch up with nodes that have gone, before a command that needs every node. A
   * node may serve until its process ends, and only the fence shows that. It also waits for a node
   * that answers and is rejoining, as just after a split. The result never fails.
   */
  Future<Void> awaitCensus() {
    long now = System.nanoTime();
    return awaitCensus(now, now + CENSUS_LAG_NANOS);
  }

  private Future<Void> awaitCensus(long start, long lostUntil) {
    // A node that was killed a moment ago still counts as heard, so each of those is asked.
    return fleet
        .requests()
        .ask(fleet.heardMembers(), Topic.PING, new JsonObject(), REPLY_TIMEOUT)
        .compose(answers -> recountIfUnsure(start, lostUntil, !answers.failed().isEmpty()));
  }

  private Future<Void> recountIfUnsure(long start, long lostUntil, boolean unanswered) {
    long now = System.nanoTime();
    long until = fleet.hasJoinedAll() ? lostUntil : now + REJOIN_NANOS;
    boolean lost =
        fleet.members().stream().anyMatch(member -> member.presence() == Member.Presence.LOST);
    if (now - start > MAX_WAIT_NANOS
        || !(unanswered || fleet.awaitsCensus() || (lost && now - until < 0))) {
      return Future.succeededFuture();
    }
    budget.recount();
    return control.vertx().timer(POLL_MILLIS).compose(later -> awaitCensus(start, until));
  }
}
