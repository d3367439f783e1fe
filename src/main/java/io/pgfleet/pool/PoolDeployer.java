package io.pgfleet.pool;

/** Gives each pool's scheduler a timer, for as long as the pool is there. */
interface PoolDeployer {
  /** For pools whose owner calls {@link Pools#tickIfRested} instead. */
  PoolDeployer WITHOUT_TIMERS = scheduler -> scheduler::stop;

  /** Starts the scheduler, and gives what stops it. */
  Runnable deploy(Scheduler scheduler);
}
