package io.pgfleet.node;

import io.pgfleet.budget.Budget;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Settings;
import io.pgfleet.fleet.History;
import io.pgfleet.fleet.RolloutTarget;
import io.pgfleet.fleet.StateDir;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.vertx.core.Future;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** This node, as a rollout sees it. */
final class NodeRolloutTarget implements RolloutTarget {
  private static final Logger LOG = LoggerFactory.getLogger(NodeRolloutTarget.class);

  private final ControlLoop control;
  private final Proxy proxy;
  private final Pools pools;
  private final Budget budget;
  private final Reloader reloader;
  private final StateDir state;
  private final HealthWarmUp warmUp;
  private List<String> commitWarnings = List.of();

  NodeRolloutTarget(
      ControlLoop control,
      Proxy proxy,
      Pools pools,
      Budget budget,
      Reloader reloader,
      StateDir state,
      HealthWarmUp warmUp) {
    this.warmUp = warmUp;
    this.control = control;
    this.proxy = proxy;
    this.pools = pools;
    this.budget = budget;
    this.reloader = reloader;
    this.state = state;
  }

  @Override
  public History history() {
    return reloader.sources().history();
  }

  @Override
  public Future<Change> stage(History history) {
    return stage(history, false);
  }

  @Override
  public Future<Change> stageDecided(History history) {
    return stage(history, true);
  }

  @Override
  public List<String> commitWarnings() {
    return commitWarnings;
  }

  private Future<Change> stage(History history, boolean decided) {
    ConfigLayers sources = reloader.sources();
    return control
        .executeBlocking(
            () -> {
              Reloader.Staged staged = reloader.check(sources.with(history));
              try {
                state.stage(history);
              } catch (ConfigException e) {
                if (!decided) {
                  throw e;
                }
                LOG.warn("cannot store the fleet's generation: {}", e.getMessage());
              }
              return staged;
            })
        .compose(
            staged ->
                warmUp
                    .open(staged.setup().config())
                    .map(
                        coolDown ->
                            new StagedGeneration(
                                control,
                                proxy,
                                pools,
                                reloader,
                                state,
                                history,
                                staged,
                                coolDown,
                                warnings -> commitWarnings = warnings)));
  }

  @Override
  public Duration switchTimeout() {
    return proxy.config().get(Settings.SWITCH_TIMEOUT);
  }

  @Override
  public Set<Integer> unreachableOnFence() {
    return budget.unreachable().stream().map(Budget.Unreachable::tag).collect(Collectors.toSet());
  }
}
