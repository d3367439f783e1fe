package io.pgfleet.pool;

/** Gives each pool's scheduler a timer, for as long as the pool is there. */
interface PoolDeployer {
  /** Starts no timers, for an owner that calls each scheduler itself, as a simulation does. */
  PoolDeployer WITHOUT_TIMERS = scheduler -> scheduler::stop;

  /** Starts the scheduler, and gives what stops it. */
  Runnable deploy(Scheduler scheduler);
}
