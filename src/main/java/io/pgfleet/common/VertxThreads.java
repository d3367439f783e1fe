package io.pgfleet.common;

import io.vertx.core.impl.VertxThread;
import io.vertx.core.spi.VertxThreadFactory;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;

/**
 * Makes the threads of every Vert.x in the process, which finds this class as a service.
 *
 * <p>Vert.x does not wait for its workers when it closes, as the event bus does whenever a cluster
 * member is replaced. A worker that finishes later cannot hand its result to the closed loop, and
 * dies of that. Nobody wants the result, so these threads end quietly.
 */
public final class VertxThreads implements VertxThreadFactory {
  @Override
  public VertxThread newVertxThread(
      Runnable task, String name, boolean worker, long maxTime, TimeUnit unit) {
    VertxThread made = VertxThreadFactory.super.newVertxThread(task, name, worker, maxTime, unit);
    made.setUncaughtExceptionHandler(
        (thread, failure) -> {
          if (!(failure instanceof RejectedExecutionException)) {
            thread.getThreadGroup().uncaughtException(thread, failure);
          }
        });
    return made;
  }
}
