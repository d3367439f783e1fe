package io.pgfleet.console;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.FleetReplies;
import io.pgfleet.fleet.Member;
import io.pgfleet.fleet.Rollouts;
import io.pgfleet.fleet.Topic;
import io.pgfleet.pool.Pool;
import io.pgfleet.proxy.Proxy;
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

  /** The problems whose beginning is an event that nothing else logs. */
  private static final Map<Problem.Kind, EventLog.Kind> LOGGED =
      Map.of(
          Problem.Kind.BUDGET_EXCEEDED,
          EventLog.Kind.BUDGET_EXCEEDED,
          Problem.Kind.FAILED_OVER,
          EventLog.Kind.FAILOVER,
          Problem.Kind.NO_PRIMARY,
          EventLog.Kind.NO_PRIMARY,
          Problem.Kind.TWO_PRIMARIES,
          EventLog.Kind.TWO_PRIMARIES);

  private record Look(
      List<PoolSample> pools, List<Problem> problems, int members, long epochMillis) {}

  private record Gathered(FleetReplies answers, List<String> divergence) {}

  private final ControlLoop control;
  private final Proxy proxy;
  private final Fleet fleet;
  private final Rollouts rollouts;
  private final Lifecycle lifecycle;
  private final NodeProblems nodeProblems;
  private final EventLog events;
  private final Context admin;
  private final Supplier<Future<List<PoolSample>>> samples;
  private final ProblemLog problems = new ProblemLog();
  private final ClientProblems clients = new ClientProblems();
  private final SettingDrift settings = new SettingDrift();
  private final PoolHistory history = new PoolHistory();
  private Future<?> recording = Future.succeededFuture();

  /** A recorder must be made on the control loop, which also calls {@code samples}. */
  Recorder(
      ControlLoop control,
      Proxy proxy,
      Fleet fleet,
      Rollouts rollouts,
      Lifecycle lifecycle,
      NodeProblems nodeProblems,
      EventLog events,
      Context admin,
      Supplier<Future<List<PoolSample>>> samples) {
    this.control = control;
    this.proxy = proxy;
    this.fleet = fleet;
    this.rollouts = rollouts;
    this.lifecycle = lifecycle;
    this.nodeProblems = nodeProblems;
    this.admin = admin;
    this.events = events;
    this.samples = samples;
    fleet.answer(
        Topic.PROBLEMS,
        request ->
            control.when(
                look(() ->
                        JsonObject.of(
                            "rows", new JsonArray(problems.rows()), "settings", settings.hashes()))
                    .toCompletionStage()));
    fleet.answer(
        Topic.POOL_HISTORY,
        request ->
            control.when(
                admin
                    .executeBlocking(() -> history.read(pool(request), request.getLong("last")))
                    .toCompletionStage()));
  }

  /** Takes the sample of each second, unless the last one is still waiting for a stuck loop. */
  void record() {
    if (recording.isComplete()) {
      recording = look(() -> true);
    }
  }

  /** Takes a new sample for each caller, so that a command's effect shows at once. */
  private <T> Future<T> look(Callable<T> then) {
    return control
        .call(
            () ->
                samples
                    .get()
                    .map(
                        pools ->
                            new Look(
                                pools,
                                nodeProblems.find(),
                                fleet.heardMembers().size(),
                                System.currentTimeMillis())),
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
    look.problems.addAll(clients.find(look.pools, proxy.disconnectCounters, proxy.stateUsage));
    for (Problem begun : problems.see(look.problems, look.epochMillis)) {
      EventLog.Kind kind = LOGGED.get(begun.kind());
      if (kind != null) {
        events.add(kind, begun.detail());
      }
    }
    settings.see(proxy.config(), look.epochMillis);
    if (lifecycle.isReady() || !look.pools.isEmpty()) {
      history.add(look.pools, look.members, look.epochMillis);
    }
  }

  /** Returns this node's problems, worst first. */
  public Future<List<JsonObject>> ownProblems() {
    return look(() -> problems.rows().stream().sorted(FleetHealth.WORST_FIRST).toList());
  }

  /** Returns the fleet's problems, worst first. A node that does not answer is one of them. */
  public Future<List<JsonObject>> fleetProblems() {
    return control
        .call(
            () ->
                askAll(Topic.PROBLEMS, new JsonObject())
                    .map(answers -> new Gathered(withoutLeaving(answers), rollouts.divergence())),
            admin)
        .compose(
            gathered ->
                admin.executeBlocking(
                    () ->
                        FleetHealth.merge(
                            gathered.answers,
                            gathered.divergence,
                            fleet.name(),
                            System.currentTimeMillis())));
  }

  /**
   * A node that has said goodbye is not silent, and neither is any while this one is out of touch.
   */
  private FleetReplies withoutLeaving(FleetReplies answers) {
    Map<Member, String> failed = new LinkedHashMap<>(answers.failed());
    failed.keySet().removeIf(member -> fleet.isLeaving(member.tag()) || fleet.isOutOfTouch());
    return new FleetReplies(answers.given(), failed);
  }

  /** Returns the fleet's history of one pool, or of all for null, up to the last whole step. */
  public Future<JsonObject> fleetHistory(Pool.@Nullable Key pool) {
    long last = System.currentTimeMillis() / PoolHistory.STEP_MILLIS - 1;
    JsonObject request = JsonObject.of("last", last);
    if (pool != null) {
      request.put("database", pool.database()).put("user", pool.user());
    }
    return control
        .call(() -> askAll(Topic.POOL_HISTORY, request), admin)
        .compose(
            answers ->
                admin.executeBlocking(
                    () ->
                        PoolHistory.sum(answers.given().values(), last)
                            .put("missing", new JsonArray(answers.complaints()))));
  }

  private Future<FleetReplies> askAll(Topic topic, JsonObject request) {
    return fleet.requests().ask(fleet.reportedMembers(), topic, request, Tables.REPLY_TIMEOUT);
  }

  private static Pool.@Nullable Key pool(JsonObject request) {
    return request.containsKey("database")
        ? new Pool.Key(request.getString("database"), request.getString("user"))
        : null;
  }
}
