package io.pgfleet.pool;

import io.vertx.core.Future;
import io.vertx.core.VerticleBase;
import io.vertx.core.Vertx;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs one pool's scheduler, from the pool's first client until it is dropped. Its timer is set
 * only while the pool has work.
 *
 * <p>The timer only wakes the scheduler. Plans are made together on the control loop's own context,
 * so that they share one review of the budget, and so that no health connection that a review opens
 * belongs to a deployment that ends with a pool.
 */
final class PoolVerticle extends VerticleBase {
  private static final Logger LOG = LoggerFactory.getLogger(PoolVerticle.class);

  private enum Timer {
    OFF,
    SET,
    STOPPED
  }

  private final Scheduler scheduler;
  private final LongSupplier nanosToNextBeat;
  private Timer timer = Timer.OFF;

  PoolVerticle(Scheduler scheduler, LongSupplier nanosToNextBeat) {
    this.scheduler = scheduler;
    this.nanosToNextBeat = nanosToNextBeat;
  }

  /** Deploys the verticle, and returns the action that undeploys it. */
  Runnable deployOn(Vertx control) {
    Future<String> deployed =
        control
            .deployVerticle(this)
            .onFailure(failure -> LOG.error("a pool failed after an unexpected error", failure));
    return () -> deployed.onSuccess(control::undeploy);
  }

  @Override
  public Future<?> start() {
    scheduler.start(this::setTimer);
    return Future.succeededFuture();
  }

  /** Vert.x cancels the timer with the deployment. */
  @Override
  public Future<?> stop() {
    timer = Timer.STOPPED;
    scheduler.stop();
    return Future.succeededFuture();
  }

  boolean hasTimer() {
    return timer == Timer.SET;
  }

  private void setTimer() {
    if (timer == Timer.OFF) {
      timer = Timer.SET;
      // A timer belongs to the context that sets it.
      context.runOnContext(
          now -> {
            if (timer == Timer.SET) {
              long millis = 1 + TimeUnit.NANOSECONDS.toMillis(nanosToNextBeat.getAsLong());
              vertx.setTimer(millis, id -> fired());
            }
          });
    }
  }

  private void fired() {
    if (timer == Timer.SET) {
      timer = Timer.OFF;
      scheduler.wake();
    }
  }
}
