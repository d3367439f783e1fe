package io.pgfleet.fleet;

import static java.util.Objects.requireNonNull;

import io.pgfleet.config.ConfigException;
import io.vertx.core.Future;
import io.vertx.core.VerticleBase;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Owns this node's membership and rollouts. It joins the fleet, follows its configuration, and
 * leaves it.
 */
public final class FleetVerticle extends VerticleBase {
  private static final Logger LOG = LoggerFactory.getLogger(FleetVerticle.class);
  private static final long ROLLOUT_MILLIS = 300;
  private static final long POLL_MILLIS = 5;

  /** How long a start waits for the cluster, before the node serves alone and keeps trying. */
  private static final long JOIN_SECONDS = 15;

  private static final long HEARING_NANOS = TimeUnit.SECONDS.toNanos(3);

  private final int tag;
  private final String name;
  private @Nullable Fleet fleet;
  private @Nullable Rollouts rollouts;

  public FleetVerticle(int tag, String name) {
    this.tag = tag;
    this.name = name;
  }

  @Override
  public Future<?> start() {
    fleet = new Fleet(context, tag, name);
    return Future.succeededFuture();
  }

  /** Vert.x cancels the timers with the deployment. */
  @Override
  public Future<?> stop() {
    return fleet().leave();
  }

  /** Returns the fleet. Only the control loop may call this, after the verticle has started. */
  public Fleet fleet() {
    return requireNonNull(fleet);
  }

  /**
   * Sets the target to which generations are rolled out. It must be called before {@link #join}.
   */
  public void rollOutTo(RolloutTarget target) {
    rollouts = new Rollouts(fleet(), target);
  }

  public Rollouts rollouts() {
    return requireNonNull(rollouts);
  }

  /**
   * Completes when the other nodes are heard, or have been waited for long enough, and from then on
   * follows their generations. Without cluster settings it is a fleet of one.
   */
  public Future<?> join(@Nullable ClusterSettings joining) {
    return onOwnContext()
        .compose(now -> joining == null ? Future.succeededFuture() : joinCluster(joining))
        .onSuccess(joined -> vertx.setPeriodic(1, ROLLOUT_MILLIS, timer -> rollouts().tick()));
  }

  /** Completes when this node has the fleet's generation, or fails if it never can. */
  public Future<?> caughtUp() {
    return onOwnContext()
        .compose(now -> until(() -> !fleet().isRejoining() && rollouts().isCurrent()));
  }

  private Future<Void> joinCluster(ClusterSettings joining) {
    joining.checkPorts();
    return fleet()
        .join(joining)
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
    return until(
        () ->
            !fleet().awaitsPeers() || (System.nanoTime() - deadline > 0 && fleet().missing() == 0));
  }

  /**
   * Moves a future's callbacks to this verticle's context, so that their timers and sockets end
   * with this deployment.
   */
  private Future<Void> onOwnContext() {
    CompletableFuture<Void> now = new CompletableFuture<>();
    context.runOnContext(now::complete);
    return Future.fromCompletionStage(now, context);
  }

  private Future<Void> until(BooleanSupplier condition) {
    CompletableFuture<Boolean> met = new CompletableFuture<>();
    vertx.setPeriodic(
        1,
        POLL_MILLIS,
        timer -> {
          try {
            if (condition.getAsBoolean()) {
              met.complete(true);
            }
          } catch (ConfigException e) {
            met.completeExceptionally(e);
          }
          if (met.isDone()) {
            vertx.cancelTimer(timer);
          }
        });
    return Future.fromCompletionStage(met, context).mapEmpty();
  }
}
