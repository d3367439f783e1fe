package io.pgfleet.console;

import io.pgfleet.budget.Budget;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Member;
import io.pgfleet.fleet.Topic;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;

/** The nodes that this one knows of and does not hear. It runs on the control loop. */
public record AbsentNodes(ControlLoop control, Fleet fleet, Budget budget) {
  public static final String DOWN = "down";
  public static final String UNREACHABLE = "unreachable";

  /** A fleet heals within this time. */
  private static final long MAX_WAIT_NANOS = TimeUnit.SECONDS.toNanos(15);

  private static final Duration REPLY_TIMEOUT = Duration.ofSeconds(1);
  private static final long POLL_MILLIS = 25;

  /** For this long, a node that has just gone silent may still be in the last census. */
  private static final long CENSUS_LAG_NANOS = TimeUnit.MILLISECONDS.toNanos(1500);

  /** Returns their states by name. A node that only a fence shows is among them. */
  public Map<String, String> states() {
    return states(fleet.members());
  }

  private Map<String, String> states(List<Member> members) {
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
    Map<String, String> states = states(fleet.reportedMembers());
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
   * Waits until it is clear who is in the fleet, before a command that needs every node. A node
   * that was killed a moment ago still counts as heard, and one that is rejoining answers although
   * it is not heard. A node that has gone may serve until its process ends, and only the fence
   * shows that. The result never fails.
   *
   * @param start when the command began, by {@link System#nanoTime}
   */
  Future<Void> awaitMembership(long start) {
    return awaitMembership(start, new HashSet<>());
  }

  /** A node that has answered once is waited for, even if it is too busy to answer again. */
  private Future<Void> awaitMembership(long start, Set<Integer> answered) {
    return fleet
        .requests()
        .askEvenIfSilent(fleet.livingMembers(), Topic.PING, new JsonObject(), REPLY_TIMEOUT)
        .compose(
            answering -> {
              answered.addAll(answering);
              long waited = System.nanoTime() - start;
              Predicate<Member> isClear =
                  member ->
                      member.isHeard()
                          ? answering.contains(member.tag())
                          : !answered.contains(member.tag()) && waited >= CENSUS_LAG_NANOS;
              if (waited > MAX_WAIT_NANOS
                  || (fleet.livingMembers().stream().allMatch(isClear) && !fleet.awaitsCensus())) {
                return Future.succeededFuture();
              }
              budget.recount();
              return control
                  .vertx()
                  .timer(POLL_MILLIS)
                  .compose(later -> awaitMembership(start, answered));
            });
  }
}
