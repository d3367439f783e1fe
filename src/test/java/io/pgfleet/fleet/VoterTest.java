package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import io.vertx.core.Future;
import io.vertx.core.Promise;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class VoterTest implements Peers, RolloutTarget, RolloutTarget.Change {
  private final Map<Topic, Function<JsonObject, Future<JsonObject>>> handlers = new HashMap<>();
  private final Promise<Void> drained = Promise.promise();
  private final List<String> calls = new ArrayList<>();

  private final Ballot ballot =
      new Ballot(
          History.NONE.then(new Generation(1, "", "me", 0, List.of(), Generation.ZERO.content())),
          2,
          Map.of("here", 1L, "there", 2L),
          false);

  private Future<JsonObject> receive(Topic topic) {
    return handlers.get(topic).apply(ballot.json(false).put("id", ballot.id()));
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aLateHoldDoesNotReopenACommit(boolean holdArrivesFirst) {
    Voter voter = new Voter(this, this, new HistoryExchange(this, this::history), id -> false);
    assertThat(receive(Topic.ROLLOUT_VALIDATE).succeeded()).isTrue();
    (holdArrivesFirst
            ? List.of(Topic.ROLLOUT_HOLD, Topic.ROLLOUT_COMMIT)
            : List.of(Topic.ROLLOUT_COMMIT, Topic.ROLLOUT_HOLD))
        .forEach(this::receive);
    drained.complete();
    receive(Topic.ROLLOUT_COMMIT);
    receive(Topic.ROLLOUT_ABORT);

    assertThat(calls).containsOnlyOnce("commit").endsWith("commit");
    assertThat(voter.isBusy()).isTrue();
  }

  @Override
  public Future<?> hold(boolean force) {
    calls.add("hold");
    return drained.future();
  }

  @Override
  public Future<?> commit() {
    calls.add("commit");
    return Promise.promise().future();
  }

  @Override
  public void abort() {
    calls.add("abort");
  }

  @Override
  public List<String> warnings() {
    return List.of();
  }

  @Override
  public History history() {
    return History.NONE;
  }

  @Override
  public Future<Change> stage(History history) {
    return Future.succeededFuture(this);
  }

  @Override
  public Duration switchTimeout() {
    return Duration.ofSeconds(10);
  }

  @Override
  public Set<Integer> unreachableOnFence() {
    return Set.of();
  }

  @Override
  public int tag() {
    return 1;
  }

  @Override
  public List<Member> members() {
    return List.of();
  }

  @Override
  public Future<JsonObject> ask(int node, Topic topic, JsonObject body, Duration timeout) {
    return Future.failedFuture(new NoAnswerException());
  }

  @Override
  public void answer(Topic topic, Function<JsonObject, Future<JsonObject>> handler) {
    handlers.put(topic, handler);
  }

  @Override
  public <T> void share(Fact<T> fact, T value) {}
}
