package io.pgfleet.console;

import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;

/**
 * Reads long lists on the control loop, a millisecond at a time. However many are being read, they
 * share that one slice in turn.
 */
final class Slices {
  private static final long SLICE_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

  /** This limit is above what all console and HTTP clients can ask for at once. */
  private static final int MAX_READINGS = 8192;

  private record Reading<S, T>(
      Iterator<S> rest, Function<S, T> read, List<T> results, Promise<List<T>> done) {
    /** Reads until the deadline, and returns whether the reading has ended. */
    boolean advance(long deadline) {
      try {
        while (rest.hasNext()) {
          results.add(read.apply(rest.next()));
          if (System.nanoTime() - deadline > 0) {
            return false;
          }
        }
      } catch (RuntimeException e) {
        done.fail(e);
        return true;
      }
      done.complete(results);
      return true;
    }
  }

  private final Context control;
  private final Queue<Reading<?, ?>> readings = new ArrayDeque<>();
  private boolean running;

  Slices(Context control) {
    this.control = control;
  }

  /** Reads each item of a list, which must not change meanwhile. */
  <S, T> Future<List<T>> map(List<S> items, Function<S, T> read) {
    if (readings.size() >= MAX_READINGS) {
      return Future.failedFuture("too many tables are being read; try again");
    }
    Promise<List<T>> done = Promise.promise();
    readings.add(new Reading<>(items.iterator(), read, new ArrayList<>(items.size()), done));
    if (!running) {
      running = true;
      control.runOnContext(now -> runSlice());
    }
    return done.future();
  }

  private void runSlice() {
    long deadline = System.nanoTime() + SLICE_NANOS;
    while (!readings.isEmpty() && System.nanoTime() - deadline <= 0) {
      Reading<?, ?> next = readings.remove();
      if (!next.advance(deadline)) {
        readings.add(next);
      }
    }
    running = !readings.isEmpty();
    if (running) {
      // A timer and not a task, since the loop reads its sockets only when no task is left.
      control.owner().setTimer(1, timer -> runSlice());
    }
  }
}
