package io.pgfleet.pool;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * One lane's idle connections, the latest first. Only the lane's loop changes it; any thread may
 * read {@link #count} and {@link #coldest}, which each change publishes.
 */
final class IdleConnections {
  /** A waiter may choose among this many idle connections. */
  private static final int CHOICE = 8;

  private final ArrayDeque<Slot> slots = new ArrayDeque<>(4);
  private volatile int count;
  private volatile long coldest;

  int count() {
    return count;
  }

  boolean isEmpty() {
    return slots.isEmpty();
  }

  /**
   * When the connection that has been idle longest was released. It is meaningless while none is
   * idle.
   */
  long coldest() {
    return coldest;
  }

  void add(Slot slot) {
    slots.push(slot);
    publish();
  }

  void remove(Slot slot) {
    slots.remove(slot);
    publish();
  }

  Slot longestIdle() {
    return slots.getLast();
  }

  List<Slot> longestFirst() {
    List<Slot> all = new ArrayList<>(slots);
    Collections.reverse(all);
    return all;
  }

  /**
   * Takes a connection. It still counts as idle until {@link #publish}, so that no other is opened
   * in its place.
   */
  Slot take(boolean longestIdle) {
    return longestIdle ? slots.removeLast() : slots.pop();
  }

  /** As {@link #take}: the latest, unless the waiter prefers one of the few before it. */
  Slot takePreferred(Waiter waiter) {
    bringForward(waiter, CHOICE);
    return slots.pop();
  }

  /** Brings a preferred connection to the front, and leaves the others in order. */
  private boolean bringForward(Waiter waiter, int depth) {
    if (depth == 0 || slots.isEmpty()) {
      return false;
    }
    if (waiter.prefers(slots.element())) {
      return true;
    }
    Slot passed = slots.pop();
    Slot found = bringForward(waiter, depth - 1) ? slots.pop() : null;
    slots.push(passed);
    if (found != null) {
      slots.push(found);
    }
    return found != null;
  }

  void publish() {
    if (!slots.isEmpty()) {
      coldest = slots.getLast().idleSince;
    }
    count = slots.size();
  }
}
