package io.pgfleet.console;

import io.pgfleet.fleet.FleetReplies;
import io.pgfleet.fleet.Member;
import io.pgfleet.fleet.Topic;
import io.pgfleet.pool.Pool;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Looks at the node every second, and keeps its problems and its history. The control loop only
 * gives samples. All that is kept belongs to the admin context's workers, which run one at a time.
 */
public final class Recorder {

  private record Look(List<PoolSample> pools, List<Problem> problems, long epochMillis) {}

  private record Gathered(FleetReplies answers, List<String> divergence) {}

  private final NodeComponents components;
  private final Context admin;
  private final Supplier<Future<List<PoolSample>>> samples;
  private final ProblemLog problems = new ProblemLog();
  private final ClientProblems clients = new ClientProblems();
  private final SettingDrift settings = new SettingDrift();
  private final PoolHistory history = new PoolHistory();
  private Future<?> recording = Future.succeededFuture();

  /** To be made on the control loop, where {@code samples} is called too. */
  public Recorder(
      NodeComponents components, Context admin, Supplier<Future<List<PoolSample>>> samples) {
    this.components = components;
    this.admin = admin;
    this.samples = samples;
    components
        .fleet()
        .requests()
        .answer(
            Topic.PROBLEMS,
            request ->
                components.onControlLoop(
                    look(() ->
                            JsonObject.of(
                                "rows",
                                new JsonArray(problems.rows()),
                                "settings",
                                settings.hashes()))
                        .toCompletionStage()));
    components
        .fleet()
        .requests()
        .answer(
            Topic.POOL_HISTORY,
            request ->
                components.onControlLoop(
                    admin
                        .executeBlocking(() -> history.read(pool(request), request.getLong("last")))
                        .toCompletionStage()));
  }

  /** To be called every second, on the admin loop. Looks do not pile up behind a stuck loop. */
  void record() {
    if (recording.isComplete()) {
      recording = look(() -> true);
    }
  }

  /** Whoever asks gets a look of their own, so that a command's effect shows at once. */
  private <T> Future<T> look(Callable<T> then) {
    return components
        .onControl(
            () ->
                samples
                    .get()
                    .map(
                        pools ->
                            new Look(
                                pools, NodeProblems.of(components), System.currentTimeMillis())),
            admin)
        .compose(
            look ->
                admin.executeBlocking(
                    () -> {
                      keep(look);
                      return then.call();
                    }));
  }

  private void keep(Look look) {
    look.problems.addAll(
        clients.find(
            look.pools, components.proxy().disconnectCounters(), components.proxy().stateUsage()));
    problems.see(look.problems, look.epochMillis);
    settings.see(components.proxy().config(), look.epochMillis);
    if (components.node().isReady() || !look.pools.isEmpty()) {
      history.add(look.pools, look.epochMillis);
    }
  }

  /** This node's, worst first. */
  public Future<List<JsonObject>> ownProblems() {
    return look(() -> problems.rows().stream().sorted(FleetHealth.WORST_FIRST).toList());
  }

  /** The fleet's, worst first. A node that does not answer is one of them. */
  public Future<List<JsonObject>> fleetProblems() {
    return components
        .onControl(
            () ->
                askAll(Topic.PROBLEMS, new JsonObject())
                    .map(
                        answers ->
                            new Gathered(
                                withoutLeaving(answers),
                                components.node().rollouts().divergence())),
            admin)
        .compose(
            gathered ->
                admin.executeBlocking(
                    () ->
                        FleetHealth.merge(
                            gathered.answers,
                            gathered.divergence,
                            components.fleet().name(),
                            System.currentTimeMillis())));
  }

  /** A node that has said goodbye is not silent. */
  private FleetReplies withoutLeaving(FleetReplies answers) {
    Map<Member, String> failed = new LinkedHashMap<>(answers.failed());
    failed.keySet().removeIf(member -> components.fleet().isLeaving(member.tag()));
    return new FleetReplies(answers.given(), failed);
  }

  /** The fleet's history of one pool, or of all for null, up to the last step that is over. */
  public Future<JsonObject> fleetHistory(Pool.@Nullable Key pool) {
    long last = System.currentTimeMillis() / PoolHistory.STEP_MILLIS - 1;
    JsonObject request = JsonObject.of("last", last);
    if (pool != null) {
      request.put("database", pool.database()).put("user", pool.user());
    }
    return components
        .onControl(() -> askAll(Topic.POOL_HISTORY, request), admin)
        .compose(
            answers ->
                admin.executeBlocking(
                    () ->
                        PoolHistory.sum(answers.given().values(), last)
                            .put("missing", new JsonArray(answers.complaints()))));
  }

  private Future<FleetReplies> askAll(Topic topic, JsonObject request) {
    return components.fleet().requests().askAll(topic, request, Tables.REPLY_TIMEOUT);
  }

  private static Pool.@Nullable Key pool(JsonObject request) {
    return request.containsKey("database")
        ? new Pool.Key(request.getString("database"), request.getString("user"))
        : null;
  }
}
