package io.pgfleet.fleet;

import io.pgfleet.budget.FenceLiveness;
import io.pgfleet.common.ControlLoop;
import io.vertx.core.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Brings a starting node into its fleet and up to its generation, on the control loop. */
public record FleetStartup(ControlLoop control, Fleet fleet, Rollouts rollouts) {
  private static final Logger LOG = LoggerFactory.getLogger(FleetStartup.class);
  private static final long ROLLOUT_MILLIS = 300;

  /** How long a start waits for the cluster, before the node serves alone and keeps trying. */
  private static final long JOIN_SECONDS = 15;

  private static final long HEARING_NANOS = TimeUnit.SECONDS.toNanos(3);

  /**
   * Completes when the other nodes are heard, or have been waited for long enough, and from then on
   * follows their generations. Without cluster settings it is a fleet of one.
   */
  public Future<?> join(@Nullable ClusterSettings joining, FenceLiveness fences) {
    return (joining == null ? Future.succeededFuture() : joinCluster(joining, fences))
        .onSuccess(
            joined -> control.vertx().setPeriodic(1, ROLLOUT_MILLIS, timer -> rollouts.tick()));
  }

  /** Completes when this node has the fleet's generation, or fails if it never can. */
  public Future<?> caughtUp() {
    return control.until(() -> !fleet.isRejoining() && rollouts.isCurrent());
  }

  private Future<Void> joinCluster(ClusterSettings joining, FenceLiveness fences) {
    joining.checkPorts();
    return fleet
        .join(joining, fences)
        .compose(member -> peersHeard())
        .timeout(JOIN_SECONDS, TimeUnit.SECONDS)
        .onFailure(late -> LOG.warn("the cluster has not answered; serving alone until it does"))
        .otherwiseEmpty();
  }

  /**
   * Completes when every configured member has been heard or has refused a connection, or a short
   * time after the first is heard.
   */
  private Future<Void> peersHeard() {
    long deadline = System.nanoTime() + HEARING_NANOS;
    return control.until(
        () -> !fleet.awaitsPeers() || (System.nanoTime() - deadline > 0 && fleet.missing() == 0));
  }
}
