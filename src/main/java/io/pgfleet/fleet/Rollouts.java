package io.pgfleet.fleet;

import io.pgfleet.common.Causes;
import io.pgfleet.config.ConfigException;
import io.vertx.core.Future;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Pushes generations, and keeps this node up with those that were pushed without it. */
public final class Rollouts {
  private static final Logger LOG = LoggerFactory.getLogger(Rollouts.class);

  /**
   * The maximum size of a generation, far above a file with ten thousand databases. Every node
   * stores twenty generations.
   */
  private static final int MAX_BYTES = 4 << 20;

  /** How a push is made. */
  public enum Manner {
    PLAIN,
    FORCE,
    DRY_RUN
  }

  /** What a push did; the results are by node. */
  public record Outcome(
      Generation generation, Map<String, String> results, List<String> warnings) {}

  /** Stands for the reason why a generation that does not follow from ours is not applied. */
  private static final String DIVERGED = "";

  private final Peers peers;
  private final RolloutTarget target;
  private final HistoryExchange histories;
  private final Voter voter;
  private final Set<String> running = new HashSet<>();

  /** The fleet's generations that this node could not apply, by hash, each with the reason. */
  private final Map<String, String> obstacles = new HashMap<>();

  private boolean fetching;

  public Rollouts(Peers peers, RolloutTarget target) {
    this.peers = peers;
    this.target = target;
    histories = new HistoryExchange(peers, target::history);
    voter = new Voter(peers, target, histories, running::contains);
    announce();
  }

  public History history() {
    return target.history();
  }

  /** Pushes a generation. A failure names the nodes that refused it, and why. */
  public Future<Outcome> push(
      Generation.Content content, List<String> change, String author, long time, Manner manner) {
    if (content.json().encode().length() > MAX_BYTES) {
      return Future.failedFuture(
          "nothing was changed: a pushed configuration may be at most 4 MiB");
    }
    long highest =
        peers.members().stream()
            .mapToLong(Rollouts::number)
            .reduce(Math.max(history().head().number(), voter.pending()), Math::max);
    History next =
        history()
            .then(new Generation(highest + 1, history().hash(), author, time, change, content));

    Coordinator coordinator = new Coordinator(peers, target, voter, next, manner == Manner.FORCE);
    if (manner == Manner.DRY_RUN) {
      return coordinator.rehearse();
    }
    running.add(next.hash());
    return coordinator
        .run()
        .andThen(
            over -> {
              running.remove(next.hash());
              announce();
            });
  }

  private static long number(Member member) {
    return Fact.GENERATION.of(member);
  }

  private static String hash(Member member) {
    return Fact.GENERATION_HASH.of(member);
  }

  private void announce() {
    peers.share(Fact.TAKES_USERS, true);
    peers.share(Fact.GENERATION, history().head().number());
    peers.share(Fact.GENERATION_HASH, history().hash());
  }

  private Stream<Member> others() {
    return peers.members().stream()
        .filter(member -> member.isHeard() && member.tag() != peers.tag());
  }

  private Stream<Member> ahead() {
    return others().filter(member -> number(member) > history().head().number());
  }

  /** To be called a few times a second. */
  public void tick() {
    announce();
    voter.tick();
    obstacles.keySet().retainAll(ahead().map(Rollouts::hash).toList());
    if (!fetching) {
      ahead()
          .filter(member -> !obstacles.containsKey(hash(member)))
          .max(Comparator.comparingLong(Rollouts::number))
          .ifPresent(this::catchUp);
    }
  }

  private void catchUp(Member source) {
    fetching = true;
    String hash = hash(source);
    histories
        .fetch(source.tag())
        .compose(
            theirs -> {
              Generation own = history().head();
              if (theirs.head().number() <= own.number()) {
                return Future.<Void>succeededFuture();
              }
              return theirs.follows(own.number(), history().hash())
                  ? voter.adopt(theirs)
                  : Future.<Void>failedFuture(new Diverged());
            })
        .onFailure(
            failure -> {
              if (failure instanceof ConfigException || failure instanceof Diverged) {
                LOG.error(
                    "cannot take generation {} from node {}: {}",
                    number(source),
                    source.name(),
                    Causes.of(failure));
                obstacles.put(hash, failure instanceof Diverged ? DIVERGED : Causes.of(failure));
              }
            })
        .onComplete(over -> fetching = false);
  }

  /** Says that two different pushes were made on the two sides of a split. */
  private static final class Diverged extends Exception {
    private static final long serialVersionUID = 1;

    Diverged() {
      super("the generations have diverged; the next push settles them", null, false, false);
    }
  }

  /** Whether every reachable node has this node's generation, and no push is in progress. */
  public boolean isSettled() {
    return !voter.isBusy() && others().allMatch(member -> hash(member).equals(history().hash()));
  }

  /** Tries the generations that failed before, since a reload may have removed the cause. */
  public void retry() {
    obstacles.values().removeIf(cause -> !cause.equals(DIVERGED));
  }

  /** Whether a node that is heard has a later generation than this one. */
  public boolean isBehind() {
    return ahead().findAny().isPresent();
  }

  /** Whether this node may begin to serve. Throws {@link ConfigException} if it never can. */
  public boolean isCurrent() {
    obstacles.values().stream()
        .filter(cause -> !cause.equals(DIVERGED))
        .findAny()
        .ifPresent(
            cause -> {
              throw new ConfigException("this node cannot use the fleet's generation", cause);
            });
    return !voter.isBusy()
        && ahead().allMatch(member -> obstacles.containsKey(hash(member)))
        && others().noneMatch(Fact.IN_ROLLOUT::of);
  }

  /** One line for each node whose generation neither leads to ours nor follows from it. */
  public List<String> divergence() {
    return others()
        .filter(
            member ->
                number(member) > history().head().number()
                    ? DIVERGED.equals(obstacles.get(hash(member)))
                    : !hash(member).equals(history().hash())
                        && !history().follows(number(member), hash(member)))
        .map(
            member ->
                "node "
                    + member.name()
                    + ": its generation "
                    + number(member)
                    + " has diverged from this node's; the next push settles them")
        .toList();
  }
}
