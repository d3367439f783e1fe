package io.pgfleet.pool;

import java.util.ArrayDeque;
import java.util.List;

/**
 * One lane's waiting clients, first come first served. Only the lane's loop changes it; any thread
 * may read {@link #size} and {@link #oldest}, which each change publishes.
 */
final class WaitQueue {
  private final ArrayDeque<Waiter> waiters = new ArrayDeque<>(4);
  private volatile int size;
  private volatile long oldest;

  int size() {
    return size;
  }

  boolean isEmpty() {
    return size == 0;
  }

  /** When the first in line began to wait; meaningless while it is empty. */
  long oldest() {
    return oldest;
  }

  void add(Waiter waiter) {
    waiters.add(waiter);
    publish();
  }

  void addFirst(Waiter waiter) {
    waiters.addFirst(waiter);
    publish();
  }

  /** Takes out the one who gets the next connection. */
  Waiter next() {
    Waiter first = waiters.remove();
    publish();
    return first;
  }

  /** Says whether it was waiting. */
  boolean remove(Waiter waiter) {
    boolean found = waiters.remove(waiter);
    if (found) {
      publish();
    }
    return found;
  }

  List<Waiter> removeAll() {
    List<Waiter> all = List.copyOf(waiters);
    waiters.clear();
    publish();
    return all;
  }

  /** The time goes first, so that whoever sees a waiter also sees since when. */
  private void publish() {
    if (!waiters.isEmpty()) {
      oldest = waiters.element().since;
    }
    size = waiters.size();
  }
}
