package io.pgfleet.node;

import io.pgfleet.common.Causes;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.fleet.History;
import io.pgfleet.fleet.RolloutTarget;
import io.pgfleet.fleet.StateDir;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.server.SocketView;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One generation on its way into this node: validated, held for, then committed or aborted. */
final class StagedGeneration implements RolloutTarget.Change {
  private static final Logger LOG = LoggerFactory.getLogger(StagedGeneration.class);

  /**
   * How often a hold polls for running transactions. It is short, because held clients wait for it.
   */
  private static final long POLL_MILLIS = 3;

  private final ControlLoop control;
  private final Proxy proxy;
  private final Pools pools;
  private final Reloader reloader;
  private final StateDir state;
  private final History history;
  private final Reloader.Staged staged;
  private final Predicate<String> moves;
  private final Runnable coolDown;
  private final Consumer<List<String>> commitWarnings;
  private boolean over;

  StagedGeneration(
      ControlLoop control,
      Proxy proxy,
      Pools pools,
      Reloader reloader,
      StateDir state,
      History history,
      Reloader.Staged staged,
      Runnable coolDown,
      Consumer<List<String>> commitWarnings) {
    this.commitWarnings = commitWarnings;
    this.coolDown = coolDown;
    this.control = control;
    this.proxy = proxy;
    this.pools = pools;
    this.reloader = reloader;
    this.state = state;
    this.history = history;
    this.staged = staged;
    Config before = proxy.config();
    moves =
        database -> !endpoint(before, database).equals(endpoint(staged.setup().config(), database));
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

  @Override
  public List<String> warnings() {
    return staged.warnings();
  }

  @Override
  public Future<?> hold(boolean force) {
    pools.flags().hold(moves, true);
    pools.tick();
    Promise<Void> drained = Promise.promise();
    pollUntilDrained(
        force, System.nanoTime() + proxy.config().get(Settings.SWITCH_TIMEOUT).toNanos(), drained);
    return drained.future();
  }

  private void pollUntilDrained(boolean force, long deadline, Promise<Void> drained) {
    control
        .when(proxy.working(moves))
        .onSuccess(
            blockers -> {
              boolean late = System.nanoTime() - deadline > 0;
              if (over || (blockers.isEmpty() && !proxy.isFinishingFor(moves)) || (late && force)) {
                drained.complete();
              } else if (late) {
                drained.fail(SocketView.blocking(blockers));
              } else {
                control
                    .vertx()
                    .setTimer(POLL_MILLIS, later -> pollUntilDrained(force, deadline, drained));
              }
            });
  }

  @Override
  public Future<?> commit() {
    over = true;
    // A generation that this node adopts from the fleet has had no hold step.
    pools.flags().hold(moves, true);
    pools.tick();
    return control
        .runBlocking(() -> state.commit(history))
        .onSuccess(stored -> commitWarnings.accept(List.of()))
        .onFailure(
            failure -> {
              String warning =
                  "generation %d is in memory only: %s"
                      .formatted(history.head().number(), Causes.of(failure));
              LOG.error("{}", warning);
              commitWarnings.accept(List.of(warning));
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
    pools.tick();
    proxy.resume(moves);
    coolDown.run();
  }
}
