package io.pgfleet.fleet;

import static java.util.Objects.requireNonNull;

import io.vertx.core.Future;
import io.vertx.core.Promise;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One node's part in a rollout.
 *
 * <p>Once it has voted it cannot abort alone, since another node may have committed. If the
 * coordinator goes silent, it asks every other voter to promise that it will refuse a commit. The
 * coordinator applies a change only after another voter has, so all of those promises together mean
 * that nobody ever will. A coordinator that is alone or uses FORCE does not wait for another voter.
 */
final class Voter {
  static final Duration REPLY_TIMEOUT = Duration.ofSeconds(2);
  private static final Logger LOG = LoggerFactory.getLogger(Voter.class);

  private enum Stage {
    /** The history is valid here. The node may still abort alone. */
    STAGED,
    /**
     * The node has answered the hold, which is its vote. Except under FORCE, it cannot abort alone.
     */
    VOTED,
    /** The node has promised another voter that it will refuse the coordinator's commit. */
    REFUSING_COMMIT,
    /** The commit is under way, and nothing can stop it. */
    APPLYING
  }

  /** The ballot that this node has accepted. */
  private static final class Seat {
    final Ballot ballot;
    final RolloutTarget.Change change;
    final Promise<Void> applied = Promise.promise();
    Stage stage = Stage.STAGED;
    boolean asking;

    Seat(Ballot ballot, RolloutTarget.Change change) {
      this.ballot = ballot;
      this.change = change;
    }
  }

  private final Peers peers;
  private final RolloutTarget target;
  private final Predicate<String> coordinating;
  private @Nullable Seat seat;
  private boolean validating;

  Voter(
      Peers peers,
      RolloutTarget target,
      HistoryExchange histories,
      Predicate<String> coordinating) {
    this.peers = peers;
    this.target = target;
    this.coordinating = coordinating;
    peers.answer(
        Topic.ROLLOUT_VALIDATE,
        request ->
            Ballot.read(request, histories)
                .compose(ballot -> validate(ballot, request.getBoolean("dry", false)))
                .map(warnings -> JsonObject.of("warnings", new JsonArray(warnings))));
    peers.answer(
        Topic.ROLLOUT_HOLD, request -> hold(request.getString("id")).map(new JsonObject()));
    peers.answer(
        Topic.ROLLOUT_COMMIT,
        request ->
            obey(request.getString("id"))
                .map(applied -> JsonObject.of("warnings", new JsonArray(target.commitWarnings()))));
    peers.answer(
        Topic.ROLLOUT_ABORT,
        request ->
            Future.succeededFuture(request.getString("id"))
                .map(this::seatOf)
                .onSuccess(this::abort)
                .map(new JsonObject()));
    peers.answer(
        Topic.ROLLOUT_STATUS,
        request ->
            Future.succeededFuture(
                JsonObject.of(
                    "status", status(request.getString("id"), request.getBoolean("promise")))));
  }

  boolean isBusy() {
    return seat != null || validating;
  }

  /** The number of the generation that is being voted on; 0 for none. */
  long pending() {
    return seat == null ? 0 : seat.ballot.history().head().number();
  }

  private @Nullable Seat seatOf(String id) {
    return seat != null && seat.ballot.id().equals(id) ? seat : null;
  }

  private Future<List<String>> validate(Ballot ballot, boolean dry) {
    Generation next = ballot.history().head();
    if (dry) {
      return target
          .stage(ballot.history())
          .onSuccess(RolloutTarget.Change::abort)
          .map(RolloutTarget.Change::warnings);
    }
    if (validating
        || (seat != null
            && (!ballot.force()
                || seat.stage == Stage.APPLYING
                || coordinating.test(seat.ballot.id())))) {
      return Future.failedFuture(
          "another push is under way"
              + (seat == null ? "" : ", by " + seat.ballot.history().head().author())
              + "; try again");
    }
    History own = target.history();
    // Refuse if this node has reached that number, or has a pushed generation that the ballot would
    // skip.
    if (own.head().number() >= next.number()
        || (!own.hash().equals(next.parent())
            && own.head().number() > 0
            && (next.parent().isEmpty() || own.has(next.parent()))
            && !ballot.history().has(own.hash()))) {
      return Future.failedFuture(
          "another push has made generation " + own.head().number() + " meanwhile; try again");
    }
    validating = true;
    return (ballot.isDecided()
            ? target.stageDecided(ballot.history())
            : target.stage(ballot.history()))
        .andThen(staged -> validating = false)
        .compose(
            change -> {
              if (target.history().head().number() >= next.number()
                  || (seat != null && seat.stage == Stage.APPLYING)) {
                change.abort();
                return Future.failedFuture("another push was quicker; try again");
              }
              Seat earlier = seat;
              sit(new Seat(ballot, change));
              if (earlier != null && ballot.isDecided()) {
                requireNonNull(seat).applied.future().onComplete(done -> earlier.change.abort());
              } else if (earlier != null) {
                earlier.change.abort();
              }
              return Future.succeededFuture(change.warnings());
            });
  }

  private void sit(@Nullable Seat next) {
    seat = next;
    peers.share(Fact.IN_ROLLOUT, next != null);
  }

  /** A hold can arrive or end late, when the seat has moved on. It never moves the seat back. */
  private Future<?> hold(String id) {
    Seat own = seatOf(id);
    if (own == null) {
      return givenUp();
    }
    Future<?> drained =
        own.stage == Stage.STAGED ? own.change.hold(own.ballot.force()) : Future.succeededFuture();
    return drained.compose(
        done -> {
          if (!own.equals(seat) || own.stage == Stage.REFUSING_COMMIT) {
            return givenUp();
          }
          own.stage = own.stage == Stage.STAGED ? Stage.VOTED : own.stage;
          return Future.succeededFuture();
        });
  }

  private static Future<Void> givenUp() {
    return Future.failedFuture("it lost sight of the coordinator, and gave the push up");
  }

  /** Obeys the coordinator's commit, unless this voter has promised another node not to. */
  private Future<Void> obey(String id) {
    Seat own = seatOf(id);
    return own != null && own.stage != Stage.REFUSING_COMMIT
        ? commit(id)
        : target.history().has(id) ? Future.succeededFuture() : givenUp();
  }

  /** Commits a ballot that is known to be decided. */
  Future<Void> commit(String id) {
    Seat own = seatOf(id);
    if (own == null) {
      return target.history().has(id) ? Future.succeededFuture() : givenUp();
    }
    if (own.stage != Stage.APPLYING) {
      own.stage = Stage.APPLYING;
      own.change.commit().onComplete(done -> sit(null)).<Void>mapEmpty().onComplete(own.applied);
    }
    return own.applied.future();
  }

  /** Applies a history that the fleet has decided without this node. */
  Future<Void> adopt(History history) {
    Ballot decided = new Ballot(history, peers.tag(), Map.of(), true);
    return seatOf(decided.id()) != null
        ? commit(decided.id())
        : validate(decided, false).compose(valid -> commit(decided.id()));
  }

  private void abort(@Nullable Seat own) {
    if (own != null && own.equals(seat) && own.stage != Stage.APPLYING) {
      sit(null);
      own.change.abort();
    }
  }

  /**
   * Answers a question about a ballot with "committed", "running" or "refused", which also stands
   * for an unknown ballot. With {@code promise}, this node also undertakes not to commit it, and
   * aborts it if it may.
   */
  private String status(String id, boolean promise) {
    Seat own = seatOf(id);
    if (target.history().has(id)) {
      return "committed";
    }
    if ((own != null && own.stage == Stage.APPLYING) || (!promise && coordinating.test(id))) {
      return "running";
    }
    if (own != null && promise) {
      promise(own);
    }
    return "refused";
  }

  private void promise(Seat own) {
    if (own.stage == Stage.STAGED || own.ballot.force()) {
      abort(own);
    } else if (own.stage == Stage.VOTED) {
      LOG.warn(
          "the push of generation {} has lost its coordinator; holding until every voter has answered, or until FLEET PUSH FORCE",
          pending());
      own.stage = Stage.REFUSING_COMMIT;
    }
  }

  /** Asks the other nodes what became of the ballot, if the coordinator has not said. */
  void tick() {
    Seat own = seat;
    if (own == null || own.asking || own.stage == Stage.APPLYING) {
      return;
    }
    own.asking = true;
    statusAt(own.ballot.coordinator(), own, false)
        .compose(
            status ->
                switch (status) {
                  case "running" -> Future.<Void>succeededFuture();
                  case "committed" -> commit(own.ballot.id());
                  default -> conclude(own);
                })
        .onComplete(asked -> own.asking = false);
  }

  private Future<Void> conclude(Seat own) {
    promise(own);
    if (!own.equals(seat)) {
      return Future.succeededFuture();
    }
    List<Future<String>> answers =
        own.ballot.voters().entrySet().stream()
            .filter(
                voter ->
                    voter.getValue() != own.ballot.coordinator() && voter.getValue() != peers.tag())
            .map(
                voter ->
                    statusAt(presentTag(voter.getKey(), voter.getValue().intValue()), own, true))
            .toList();
    return Future.all(answers)
        .compose(
            all -> {
              if (answers.stream().anyMatch(answer -> answer.result().equals("committed"))) {
                return commit(own.ballot.id());
              }
              if (answers.stream().allMatch(answer -> answer.result().equals("refused"))) {
                abort(own);
              }
              return Future.succeededFuture();
            });
  }

  /** A voter that has restarted answers from what it stored. */
  private int presentTag(String name, int tag) {
    List<Member> heard =
        peers.members().stream()
            .filter(member -> member.isHeard() && member.name().equals(name))
            .toList();
    return heard.size() == 1 ? heard.get(0).tag() : tag;
  }

  private Future<String> statusAt(int node, Seat own, boolean promise) {
    return peers
        .ask(
            node,
            Topic.ROLLOUT_STATUS,
            JsonObject.of("id", own.ballot.id(), "promise", promise),
            REPLY_TIMEOUT)
        .map(answer -> answer.getString("status"))
        .otherwise("silent");
  }
}
