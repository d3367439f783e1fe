package io.pgfleet.node;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Target;
import io.pgfleet.console.Lifecycle;
import io.pgfleet.console.NodeConfig;
import io.pgfleet.console.ServerProbe;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Rollouts;
import io.pgfleet.pool.Pools;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Decides when a starting node tells its balancer that it is ready. Once it has been ready, only a
 * stop changes that: an outage of PostgreSQL would otherwise take every node out at once.
 */
final class Readiness {
  private static final long LOOK_MILLIS = 100;
  private static final int MAX_PROBED = 100;

  private final ControlLoop control;
  private final NodeConfig nodeConfig;
  private final Pools pools;
  private final Fleet fleet;
  private final Rollouts rollouts;
  private final Lifecycle lifecycle;
  private final ServerProbe probe;
  private final Promise<Void> ready = Promise.promise();
  private volatile @Nullable String missing = "it is starting";

  Readiness(
      ControlLoop control,
      NodeConfig nodeConfig,
      Pools pools,
      Fleet fleet,
      Rollouts rollouts,
      Lifecycle lifecycle,
      ServerProbe probe) {
    this.control = control;
    this.nodeConfig = nodeConfig;
    this.pools = pools;
    this.fleet = fleet;
    this.rollouts = rollouts;
    this.lifecycle = lifecycle;
    this.probe = probe;
  }

  /** Returns why the node is not ready, or null if it is. Any thread may ask. */
  @Nullable String obstacle() {
    return lifecycle.stopping() != null ? "it is stopping" : missing;
  }

  /** Looks at the node until it is ready, and then completes. It is called once. */
  Future<Void> await() {
    look();
    return ready.future();
  }

  private void look() {
    if (!fleet.hasJoinedAll()) {
      lookAgain("it has not joined the nodes that answer");
    } else if (rollouts.isBehind()) {
      lookAgain("it does not have the fleet's generation");
    } else {
      reachAny()
          .onComplete(
              reached -> {
                missing = null;
                ready.complete();
              },
              failure -> lookAgain("it has not reached a server that it can use"));
    }
  }

  private void lookAgain(String why) {
    missing = why;
    control.vertx().setTimer(LOOK_MILLIS, timer -> look());
  }

  private Future<?> reachAny() {
    Config config = nodeConfig.current();
    List<Future<?>> attempts =
        config.databases().stream()
            .filter(entry -> !entry.name().equals(Database.CONSOLE))
            .limit(MAX_PROBED)
            .<Future<?>>map(entry -> reach(config, entry))
            .toList();
    return attempts.isEmpty() ? Future.succeededFuture() : Future.any(attempts);
  }

  /**
   * A paused database counts as reached, since no node checks its servers and its clients only
   * wait.
   */
  private Future<?> reach(Config config, Database entry) {
    if (pools.flags().allPaused() || pools.flags().isPaused(entry.name())) {
      return Future.succeededFuture();
    } else if (config.target(entry) == Target.ANY) {
      return probe.reach(config, entry);
    }
    return pools.usableAddresses(entry).isEmpty()
        ? Future.failedFuture("no server has the wanted role")
        : Future.succeededFuture();
  }
}
