package io.pgfleet.node;

import io.pgfleet.budget.Budget;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Settings;
import io.pgfleet.console.Parts;
import io.pgfleet.fleet.History;
import io.pgfleet.fleet.Site;
import io.pgfleet.fleet.StateDir;
import io.vertx.core.Future;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** This node, as a rollout sees it. */
final class NodeSite implements Site {
  private static final Logger LOG = LoggerFactory.getLogger(NodeSite.class);

  private final Parts parts;
  private final Reloader reloader;
  private final StateDir state;
  private final HealthWarmUp warmUp;
  private List<String> commitWarnings = List.of();

  NodeSite(Parts parts, Reloader reloader, StateDir state, HealthWarmUp warmUp) {
    this.warmUp = warmUp;
    this.parts = parts;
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
    Sources sources = reloader.sources();
    return parts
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
                    .of(staged.setup().config())
                    .map(
                        coolDown ->
                            new StagedGeneration(
                                parts,
                                reloader,
                                state,
                                history,
                                staged,
                                coolDown,
                                warnings -> commitWarnings = warnings)));
  }

  @Override
  public Duration switchTimeout() {
    return parts.proxy().config().get(Settings.SWITCH_TIMEOUT);
  }

  @Override
  public Set<Integer> fenced() {
    return parts.budget().unreachable().stream()
        .map(Budget.Unreachable::tag)
        .collect(Collectors.toSet());
  }
}
