package io.pgfleet.fleet;

import io.pgfleet.common.Causes;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Takes one push through its steps: every node validates and holds, and this node decides. */
final class Coordinator {
  /** The time allowed for validation, which reads files and writes one. */
  private static final Duration VALIDATION = Duration.ofSeconds(5);

  /** Each setting and each user's line adds this much, since a node parses and stores them all. */
  private static final Duration VALIDATION_PER_LINE = Duration.ofMillis(2);

  private final Peers peers;
  private final RolloutTarget target;
  private final Voter voter;
  private final List<Member> voters;
  private final Ballot ballot;
  private final JsonObject id;
  private final Map<String, String> results = new TreeMap<>();
  private final List<String> warnings = new ArrayList<>();

  Coordinator(Peers peers, RolloutTarget target, Voter voter, History history, boolean force) {
    this.peers = peers;
    this.target = target;
    this.voter = voter;
    voters = new ArrayList<>(peers.members().stream().filter(Member::isHeard).toList());
    ballot =
        new Ballot(
            history,
            peers.tag(),
            voters.stream()
                .collect(
                    Collectors.toMap(
                        Member::name, member -> (long) member.tag(), (first, twin) -> first)),
            force);
    id = JsonObject.of("id", ballot.id());
    peers.members().forEach(member -> results.put(member.name(), "skipped: " + member.silence()));
  }

  Future<Rollouts.Outcome> rehearse() {
    return everyoneIsHere()
        .compose(here -> validate(voters, true))
        .map(
            valid -> {
              voters.forEach(member -> results.put(member.name(), "valid"));
              return outcome();
            });
  }

  /**
   * Runs the push. The first node by name, which is the same for every coordinator, is asked alone,
   * so that exactly one of two simultaneous pushes gets past it.
   */
  Future<Rollouts.Outcome> run() {
    List<Member> asked = List.copyOf(voters);
    return everyoneIsHere()
        .compose(here -> validate(asked.subList(0, 1), false))
        .compose(first -> validate(asked.subList(1, asked.size()), false))
        .compose(
            valid ->
                ask(
                    List.copyOf(voters),
                    Topic.ROLLOUT_HOLD,
                    member -> id,
                    target.switchTimeout().plus(Voter.REPLY_TIMEOUT)))
        .compose(voted -> everyoneIsHere())
        .transform(votes -> votes.succeeded() ? commit() : abort(asked, Causes.of(votes.cause())));
  }

  private Future<?> everyoneIsHere() {
    List<Member> members = peers.members();
    Set<String> missing = new TreeSet<>();
    target.unreachableOnFence().stream()
        .filter(tag -> !votes(tag))
        .forEach(tag -> missing.add(Member.nameOf(members, tag)));
    members.stream()
        .filter(member -> member.presence() != Member.Presence.DEAD && !votes(member.tag()))
        .forEach(member -> missing.add(member.name()));
    if (ballot.voters().size() < voters.size()) {
      return Future.failedFuture("two nodes have the same node_name");
    }
    return missing.isEmpty() || ballot.force()
        ? Future.succeededFuture()
        : Future.failedFuture(
            missing.stream()
                .collect(
                    Collectors.joining(
                        ", ",
                        "node ",
                        ": it cannot vote; try again, FLEET EVICT it, or use FORCE")));
  }

  private boolean votes(int tag) {
    return voters.stream().anyMatch(member -> member.tag() == tag);
  }

  private Future<?> validate(List<Member> members, boolean dry) {
    return ask(
            members,
            Topic.ROLLOUT_VALIDATE,
            member -> ballot.json(Fact.TAKES_HASHES.of(member)).put("dry", dry),
            VALIDATION.plus(
                VALIDATION_PER_LINE.multipliedBy(ballot.history().head().content().size())))
        .onSuccess(answers -> warnings.addAll(answers.lines("warnings")));
  }

  /** Asks the nodes, and fails unless all agree. FORCE leaves out those that do not answer. */
  private Future<FleetReplies> ask(
      List<Member> members, Topic topic, Function<Member, JsonObject> body, Duration timeout) {
    Set<Member> silent = new HashSet<>();
    return FleetReplies.of(
            members,
            member ->
                peers
                    .ask(member.tag(), topic, body.apply(member), timeout)
                    .andThen(
                        reply -> {
                          if (reply.cause() instanceof NoAnswerException) {
                            silent.add(member);
                          }
                        }))
        .compose(
            answers -> {
              if (ballot.force()) {
                answers
                    .failed()
                    .keySet()
                    .removeIf(
                        member ->
                            (!member.isHeard() || silent.contains(member))
                                && voters.remove(member));
              }
              return answers.failed().isEmpty()
                  ? Future.succeededFuture(answers)
                  : Future.failedFuture(String.join("\n", answers.complaints()));
            });
  }

  private Future<Rollouts.Outcome> abort(List<Member> asked, String cause) {
    return FleetReplies.of(
            asked, member -> peers.ask(member.tag(), Topic.ROLLOUT_ABORT, id, Voter.REPLY_TIMEOUT))
        .compose(told -> Future.failedFuture("nothing was changed: " + cause));
  }

  /**
   * Commits the push. The coordinator tells the others, and commits itself when the first of them
   * confirms; {@link Voter} says why. Alone or under FORCE it needs no confirmation. From here on
   * the coordinator never sends an abort, since a commit that seems lost may have arrived.
   */
  private Future<Rollouts.Outcome> commit() {
    List<Member> others = voters.stream().filter(member -> member.tag() != peers.tag()).toList();
    return FleetReplies.of(
            others,
            member ->
                peers
                    .ask(member.tag(), Topic.ROLLOUT_COMMIT, id, Voter.REPLY_TIMEOUT)
                    .onSuccess(applied -> voter.commit(ballot.id())))
        .compose(
            answers -> {
              if (answers.given().isEmpty() && !others.isEmpty() && !ballot.force()) {
                return Future.failedFuture(
                    "no node confirmed the commit; the nodes hold until they agree, so see SHOW FLEET HISTORY");
              }
              answers
                  .failed()
                  .forEach(
                      (member, why) ->
                          results.put(
                              member.name(),
                              "not confirmed ("
                                  + why
                                  + "); it holds until it learns of the commit"));
              voters.stream()
                  .filter(member -> !answers.failed().containsKey(member))
                  .forEach(member -> results.put(member.name(), "applied"));
              warnings.addAll(answers.lines("warnings"));
              return voter
                  .commit(ballot.id())
                  .map(
                      applied -> {
                        String own = "node " + Member.nameOf(voters, peers.tag()) + ": ";
                        target.commitWarnings().forEach(warning -> warnings.add(own + warning));
                        return outcome();
                      });
            });
  }

  private Rollouts.Outcome outcome() {
    return new Rollouts.Outcome(ballot.history().head(), results, warnings);
  }
}
