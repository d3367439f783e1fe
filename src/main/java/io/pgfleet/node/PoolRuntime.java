package io.pgfleet.node;

import io.pgfleet.budget.Budget;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.net.Sockets;
import io.pgfleet.pool.Pools;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;

/** The real threads and clock on which the pools and the budget run. */
final class PoolRuntime implements Pools.Loops, Budget.Clock {
  private final ControlLoop control;
  private final List<Pools.Loop> listeners;
  private final Runnable reviewBudget;
  private boolean reviewDue;

  PoolRuntime(ControlLoop control, List<? extends Pools.Loop> listeners, Runnable reviewBudget) {
    this.control = control;
    this.listeners = List.copyOf(listeners);
    this.reviewBudget = reviewBudget;
  }

  @Override
  public Executor control() {
    return control;
  }

  @Override
  public boolean isOnControl() {
    return Sockets.loopOf(control.context()).inEventLoop();
  }

  @Override
  public List<Pools.Loop> loops() {
    return listeners;
  }

  @Override
  public long nanoTime() {
    return System.nanoTime();
  }

  @Override
  public long epochMillis() {
    return System.currentTimeMillis();
  }

  @Override
  public void wakeIn(long nanos) {
    if (nanos <= 0) {
      reviewBudget.run();
    } else if (!reviewDue) {
      reviewDue = true;
      // A timer that a pool's verticle sets would end with that pool.
      control.execute(
          () ->
              control
                  .vertx()
                  .setTimer(
                      1 + TimeUnit.NANOSECONDS.toMillis(nanos),
                      timer -> {
                        reviewDue = false;
                        reviewBudget.run();
                      }));
    }
  }
}
