package io.pgfleet.pool;

import io.vertx.core.Vertx;
import java.util.function.LongSupplier;

/** Gives each pool's scheduler a timer, for as long as the pool is there. */
public interface PoolDeployer {
  /** Deploys each pool as a verticle, on a Vert.x whose only loop is the control loop. */
  static PoolDeployer on(Vertx control) {
    return (scheduler, beat) -> new PoolVerticle(scheduler, beat).deployOn(control);
  }

  /** Starts the scheduler, and gives what stops it. */
  Runnable deploy(Scheduler scheduler, LongSupplier nanosToNextBeat);
}
