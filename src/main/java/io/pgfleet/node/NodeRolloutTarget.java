package io.pgfleet.node;

import io.pgfleet.budget.Budget;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Settings;
import io.pgfleet.console.NodeComponents;
import io.pgfleet.fleet.History;
import io.pgfleet.fleet.RolloutTarget;
import io.pgfleet.fleet.StateDir;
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

  private final NodeComponents components;
  private final Reloader reloader;
  private final StateDir state;
  private final HealthWarmUp warmUp;
  private List<String> commitWarnings = List.of();

  NodeRolloutTarget(
      NodeComponents components, Reloader reloader, StateDir state, HealthWarmUp warmUp) {
    this.warmUp = warmUp;
    this.components = components;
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
    return components
        .control()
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
                                components,
                                reloader,
                                state,
                                history,
                                staged,
                                coolDown,
                                warnings -> commitWarnings = warnings)));
  }

  @Override
  public Duration switchTimeout() {
    return components.proxy().config().get(Settings.SWITCH_TIMEOUT);
  }

  @Override
  public Set<Integer> unreachableOnFence() {
    return components.budget().unreachable().stream()
        .map(Budget.Unreachable::tag)
        .collect(Collectors.toSet());
  }
}
