package io.pgfleet.pool;

import java.util.ArrayDeque;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One application's part of one lane. Only the lane's loop changes it; any may read its counts. */
@SuppressWarnings("NonAtomicVolatileUpdate") // One writer.
final class ApplicationQueue {
  /** How long an application that holds more than the others may be passed over. */
  private static final long OVERDUE_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

  /** Null for the pooler's own waiters, which hold a connection only for a moment. */
  final @Nullable Application application;

  final Lane lane;
  final ArrayDeque<Waiter> waiters = new ArrayDeque<>(1);
  volatile int held;

  /** Counts the application's connections in this lane, and its waiters in the lane's queue. */
  volatile int admitted;

  /** When the application was last served, or began to wait. */
  volatile long turnSince;

  private volatile boolean passedOver;

  ApplicationQueue(@Nullable Application application, Lane lane) {
    this.application = application;
    this.lane = lane;
  }

  void beginTurn(long now) {
    turnSince = now;
    if (passedOver) {
      passedOver = false;
    }
  }

  /** Records that a connection went to another application. Any lane may call it. */
  void passOver() {
    if (!passedOver) {
      passedOver = true;
    }
  }

  /**
   * Whether it gets a connection although it holds more than others, so that its long transactions
   * do not starve its other clients. It gets only one such at a time, or slow statements would take
   * the whole pool over.
   */
  boolean isOverdue(long now) {
    return passedOver
        && application != null
        && now - turnSince > OVERDUE_NANOS
        && application.extras.get() == 0;
  }

  /** Returns the application's rank. The lowest rank is served first. */
  int rank(long now) {
    return application == null || isOverdue(now) ? 0 : application.held();
  }

  boolean isOfSameApplication(ApplicationQueue other) {
    return Objects.equals(application, other.application);
  }

  void countAdmitted(int change) {
    admitted += change;
  }

  void took(boolean extra) {
    held++;
    if (extra && application != null) {
      application.extras.incrementAndGet();
    }
  }

  void gaveBack(boolean extra) {
    held--;
    if (extra && application != null) {
      application.extras.decrementAndGet();
    }
    left();
  }

  /** Records that an admitted waiter neither waits nor holds a connection any more. */
  void left() {
    admitted--;
    if (application != null) {
      application.offerRoom();
    }
  }
}
