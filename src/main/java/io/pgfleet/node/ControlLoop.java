package io.pgfleet.node;

import io.pgfleet.budget.Budget;
import io.pgfleet.pool.Pools;
import io.vertx.core.Context;
import io.vertx.core.VerticleBase;
import java.util.List;
import java.util.concurrent.Executor;

/**
 * The verticle whose loop does all work that is off the query path, and the clock that it goes by.
 */
final class ControlLoop extends VerticleBase implements Pools.Loops, Budget.Timing {
  private List<Pools.Loop> loops = List.of();
  private Runnable review = () -> {};
  private boolean reviewDue;

  Context context() {
    return context;
  }

  void serve(List<? extends Pools.Loop> clientLoops, Runnable budgetReview) {
    loops = List.copyOf(clientLoops);
    review = budgetReview;
  }

  @Override
  public Executor control() {
    return task -> context.runOnContext(now -> task.run());
  }

  @Override
  public List<Pools.Loop> loops() {
    return loops;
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
      review.run();
    } else if (!reviewDue) {
      reviewDue = true;
      vertx.setTimer(
          1 + nanos / 1_000_000,
          timer -> {
            reviewDue = false;
            review.run();
          });
    }
  }
}
