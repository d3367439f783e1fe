package io.pgfleet.proxy.internal.server;

import io.pgfleet.pool.Waiter;
import io.pgfleet.pool.internal.CloseReason;
import io.pgfleet.pool.internal.Closure;
import io.pgfleet.wire.Report;

/** One of ours that waits for a server connection, and so knows reasons by their type. */
public abstract class PoolWaiter extends Waiter {
  @Override
  protected abstract void refuse(Closure why);

  @Override
  protected final void refuse(Report report) {
    refuse(CloseReason.OTHER.reporting(report));
  }
}
