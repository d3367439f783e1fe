package io.pgfleet.common;

import io.vertx.core.Vertx;
import java.util.concurrent.TimeUnit;

/** Periodic timers that fire together, since waking an event loop costs more than most tasks. */
public final class AlignedTimers {
  private AlignedTimers() {}

  /** Runs a task at each multiple of the period, until the calling verticle is undeployed. */
  public static void every(Vertx vertx, long millis, Runnable task) {
    long now = TimeUnit.NANOSECONDS.toMillis(System.nanoTime());
    vertx.setPeriodic(millis - Math.floorMod(now, millis), millis, timer -> task.run());
  }
}
