package io.pgfleet.pool;

import java.util.concurrent.atomic.AtomicInteger;

/** How many connections may stay. Lanes on many loops close exactly the excess between them. */
final class Quota {
  private final AtomicInteger live = new AtomicInteger();
  private volatile int keep = Integer.MAX_VALUE;
  private volatile CloseReason reason = CloseReason.TOO_MANY_SERVERS;

  void keep(int count, CloseReason why) {
    reason = why;
    keep = count;
  }

  CloseReason reason() {
    return reason;
  }

  int live() {
    return live.get();
  }

  boolean isOver() {
    return live.get() > keep;
  }

  void add() {
    live.incrementAndGet();
  }

  void remove() {
    live.decrementAndGet();
  }

  /** Counts one connection out if there are too many, and returns whether it did. */
  boolean shed() {
    for (int now = live.get(); now > keep; now = live.get()) {
      if (live.compareAndSet(now, now - 1)) {
        return true;
      }
    }
    return false;
  }
}
