package io.pgfleet.fleet;

import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Replaces the Hazelcast member when it is stuck, or is on the losing side of a split that should
 * be over.
 */
final class SplitHealer {
  private static final Logger LOG = LoggerFactory.getLogger(SplitHealer.class);
  private static final Duration REPLY_TIMEOUT = Duration.ofSeconds(2);

  /**
   * A member is stuck after this many beats, which is longer than a frozen member can block the map
   * before it is removed.
   */
  private static final int STUCK_BEATS = 8;

  private static final int ASKER_BEATS = 10;
  private static final int MAX_ASKERS = 1000;

  private final Requests requests;
  private final Roster roster;
  private final MemberSupervisor supervisor;
  private final SplitWatch splits;
  private final ClusterSettings joining;

  /** Nodes that know this one's address, with the beats for which they are still asked in turn. */
  private final Map<String, Integer> askers = new HashMap<>();

  /** The addresses at which a node has answered the last question. */
  private final Set<String> answering = new HashSet<>();

  private @Nullable Cluster cluster;
  private int beatsWithoutEcho;
  private int beatsClosed;

  SplitHealer(
      ClusterSettings joining, Requests requests, Roster roster, MemberSupervisor supervisor) {
    this.requests = requests;
    this.roster = roster;
    this.supervisor = supervisor;
    this.joining = joining;
    splits = new SplitWatch(joining.address);
    requests.answer(Topic.CLUSTER_VIEW, this::answer);
  }

  /** Watches a member that has started, or stops watching if the argument is null. */
  void watch(@Nullable Cluster started) {
    cluster = started;
    beatsWithoutEcho = 0;
    beatsClosed = 0;
    splits.reset();
  }

  /** False from the moment that a member is given up, until the next one runs. */
  boolean hasMember() {
    return cluster != null;
  }

  /** Whether a member runs, and has joined every node that answers. */
  boolean hasJoinedAll() {
    return cluster != null && heard().containsAll(answering);
  }

  /** Says that an announcement of this node has come back through the map. */
  void echoed() {
    beatsWithoutEcho = 0;
  }

  /** To be called each second. Asking also keeps the bus's connections open for a push. */
  void beat(Set<String> seeds) {
    askers.replaceAll((asker, beats) -> beats - 1);
    askers.values().removeIf(beats -> beats <= 0);
    Set<String> others =
        Stream.of(seeds, roster.addresses(), askers.keySet())
            .flatMap(Set::stream)
            .filter(other -> !other.equals(joining.address))
            .collect(Collectors.toSet());
    supervisor.lookAt(others);
    answering.retainAll(others);
    Cluster asking = cluster;
    if (asking == null || !asking.isRunning()) {
      return;
    }
    beatsClosed = asking.admitsMembers() ? 0 : beatsClosed + 1;
    if (++beatsWithoutEcho > STUCK_BEATS || beatsClosed > STUCK_BEATS) {
      replace("the cluster member is stuck", null);
      return;
    }
    JsonObject question = JsonObject.of("from", joining.address, "kind", kind(asking));
    for (String other : others) {
      requests
          .askAt(other, Topic.CLUSTER_VIEW, question, REPLY_TIMEOUT)
          .onFailure(
              failure -> {
                if (failure instanceof NoAnswerException) {
                  roster.unanswered(other);
                }
              })
          .map(SplitWatch.View::of)
          .onComplete(view -> answering.add(other), failure -> answering.remove(other))
          .onSuccess(
              view -> {
                if (asking.equals(cluster)
                    && splits.mustJoin(other, view, heard(), System.nanoTime())) {
                  replace(
                      "the node at " + other + " answers, and the two sides have not merged",
                      other);
                }
              });
    }
  }

  private Future<JsonObject> answer(JsonObject question) {
    if (cluster == null || !question.getString("kind").equals(kind(cluster))) {
      return Future.failedFuture("its member cannot be joined");
    }
    String from = Seeds.text(Seeds.socket(question.getString("from")));
    if (askers.size() < MAX_ASKERS) {
      askers.put(from, ASKER_BEATS);
    }
    return Future.succeededFuture(splits.viewFor(from, heard(), System.nanoTime()).json());
  }

  /** Returns the member's kind. Two members can join each other only if their kinds are equal. */
  private String kind(Cluster member) {
    return joining.cluster + " " + member.version();
  }

  private Set<String> heard() {
    return roster.heard().stream().map(NodeAnnouncement::address).collect(Collectors.toSet());
  }

  private void replace(String why, @Nullable String target) {
    LOG.warn("{}; joining the cluster anew", why);
    cluster = null;
    supervisor.replace(target);
  }
}
