package io.pgfleet.budget;

import static java.util.Objects.requireNonNull;

import io.pgfleet.common.AlignedTimers;
import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.HealthConnection;
import io.vertx.core.Future;
import io.vertx.core.VerticleBase;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Owns the node's shares and fences, and the timers of the census and of a round's retry. */
public final class BudgetVerticle extends VerticleBase {
  private static final long CENSUS_MILLIS = 100;

  private final int tag;
  private final LongSupplier clock;
  private final Function<Address, HealthConnection.Lease> health;
  private @Nullable Budget budget;
  private Runnable review = () -> context.runOnContext(now -> budget().review());
  private boolean retryDue;

  /** The tag is this process's random number, above zero. */
  public BudgetVerticle(
      int tag, LongSupplier clock, Function<Address, HealthConnection.Lease> health) {
    this.tag = tag;
    this.clock = clock;
    this.health = health;
  }

  @Override
  public Future<?> start() {
    budget = new Budget(tag, new Timers(), health);
    AlignedTimers.every(
        vertx,
        CENSUS_MILLIS,
        () -> {
          if (budget().isCensusDue()) {
            review.run();
          }
        });
    return Future.succeededFuture();
  }

  @Override
  public Future<?> stop() {
    review = () -> {};
    budget().close();
    return Future.succeededFuture();
  }

  /** For the control loop, once the verticle has started. */
  public Budget budget() {
    return requireNonNull(budget);
  }

  /** Leaves each review to the pools, which first bring their demand up to date. */
  public void reviewBy(Runnable reviewSoon) {
    review = reviewSoon;
  }

  private final class Timers implements Budget.Clock {
    @Override
    public long nanoTime() {
      return clock.getAsLong();
    }

    @Override
    public void wakeIn(long nanos) {
      if (nanos <= 0) {
        review.run();
      } else if (!retryDue) {
        retryDue = true;
        // A timer belongs to the context that sets it.
        context.runOnContext(
            now -> vertx.setTimer(1 + TimeUnit.NANOSECONDS.toMillis(nanos), timer -> retry()));
      }
    }

    private void retry() {
      retryDue = false;
      review.run();
    }
  }
}
