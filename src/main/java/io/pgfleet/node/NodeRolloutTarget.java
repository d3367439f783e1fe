package io.pgfleet.node;

import io.pgfleet.budget.Budget;
import io.pgfleet.common.Causes;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.console.TransactionWait;
import io.pgfleet.fleet.History;
import io.pgfleet.fleet.RolloutTarget;
import io.pgfleet.fleet.StateDir;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.vertx.core.Future;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Takes this node through the steps of a rollout: validate, hold, and then commit or abort. */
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
                    .map(coolDown -> new StagedGeneration(history, staged, coolDown)));
  }

  @Override
  public Duration switchTimeout() {
    return proxy.config().get(Settings.SWITCH_TIMEOUT);
  }

  @Override
  public Set<Integer> unreachableOnFence() {
    return budget.unreachable().stream().map(Budget.Unreachable::tag).collect(Collectors.toSet());
  }

  private static List<Object> endpoint(Config config, String name) {
    Database database = config.database(name);
    return database == null
        ? List.of()
        : List.of(
            database.values().get(Settings.HOST),
            database.values().ports(),
            database.serverName(),
            config.target(database));
  }

  /** One generation on its way into this node: validated, held for, then committed or aborted. */
  private final class StagedGeneration implements RolloutTarget.Change {

    private final History history;
    private final Reloader.Staged staged;
    private final Predicate<String> moves;
    private final Runnable coolDown;

    private boolean over;

    StagedGeneration(History history, Reloader.Staged staged, Runnable coolDown) {
      this.history = history;
      this.staged = staged;
      this.coolDown = coolDown;
      Config before = proxy.config();
      moves =
          database ->
              !endpoint(before, database).equals(endpoint(staged.setup().config(), database));
    }

    @Override
    public List<String> warnings() {
      return staged.warnings();
    }

    @Override
    public Future<?> hold(boolean force) {
      pools.flags().hold(moves, true);
      pools.planAll();
      return new TransactionWait(control, proxy, moves).await(switchTimeout(), force, () -> over);
    }

    @Override
    public Future<?> commit() {
      over = true;
      // A generation that this node adopts from the fleet has had no hold step.
      pools.flags().hold(moves, true);
      pools.planAll();
      return control
          .runBlocking(() -> state.commit(history))
          .onSuccess(stored -> commitWarnings = List.of())
          .onFailure(
              failure -> {
                String warning =
                    "generation %d is in memory only: %s"
                        .formatted(history.head().number(), Causes.of(failure));
                LOG.error("{}", warning);
                commitWarnings = List.of(warning);
              })
          .transform(stored -> reloader.commit(staged))
          .compose(
              applied ->
                  control.when(
                      proxy.disconnect(
                          client -> client.link() != 0 && moves.test(client.database()),
                          CloseReason.DATABASE_MOVED.closeCause())))
          .andThen(
              done -> {
                release();
                LOG.info(
                    "generation {} by {} is in effect",
                    history.head().number(),
                    history.head().author());
              });
    }

    @Override
    public void abort() {
      over = true;
      release();
      control.runBlocking(() -> state.discard(history));
    }

    private void release() {
      pools.flags().hold(moves, false);
      pools.planAll();
      proxy.resume(moves);
      coolDown.run();
    }
  }
}
