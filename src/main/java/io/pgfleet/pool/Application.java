package io.pgfleet.pool;

import java.util.List;
import java.util.PriorityQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.ToIntFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The clients of one pool that go by one {@code application_name}, on every lane. Those that its
 * cap keeps back wait here and not in a lane, so that nothing is opened or moved for them.
 */
final class Application {
  /**
   * The connections that the application was given because it was overdue; see {@link
   * ApplicationQueue#isOverdue}.
   */
  final AtomicInteger extras = new AtomicInteger();

  final String name;

  /** The number of its clients, which changes only inside a computation on the pool's map. */
  int clients;

  private final Pool pool;
  private final AtomicReferenceArray<@Nullable ApplicationQueue> lines;
  private final PriorityQueue<Waiter> kept =
      new PriorityQueue<>(1, (one, other) -> Long.signum(one.since - other.since));
  private volatile int keptCount;

  /** The maximum number of connections that the application may hold, or 0 for no limit. */
  private volatile int cap;

  Application(Pool pool, String name) {
    this.pool = pool;
    this.name = name;
    lines = new AtomicReferenceArray<>(pool.lanes.length);
    cap = pool.settings().capOf(name);
  }

  /** Returns the application's queue in a lane. Only that lane's loop may call it. */
  ApplicationQueue lineIn(Lane lane) {
    ApplicationQueue line = lines.get(lane.index());
    if (line == null) {
      line = new ApplicationQueue(this, lane);
      lines.set(lane.index(), line);
    }
    return line;
  }

  int held() {
    return sum(line -> line.held);
  }

  private int sum(ToIntFunction<ApplicationQueue> count) {
    int sum = 0;
    for (int i = 0; i < lines.length(); i++) {
      ApplicationQueue line = lines.get(i);
      sum += line == null ? 0 : count.applyAsInt(line);
    }
    return sum;
  }

  private boolean hasRoom() {
    return cap == 0 || sum(line -> line.admitted) < cap;
  }

  /**
   * Admits the waiter if the application's cap has room. Otherwise it keeps the waiter until there
   * is room, and returns false.
   */
  boolean admit(Waiter waiter, ApplicationQueue line) {
    if (cap == 0) {
      line.countAdmitted(1);
      return true;
    }
    synchronized (this) {
      if (kept.isEmpty() && hasRoom()) {
        line.countAdmitted(1);
        return true;
      }
      keep(waiter);
    }
    offerRoom();
    return false;
  }

  private synchronized void keep(Waiter waiter) {
    kept.add(waiter);
    recount();
  }

  private void recount() {
    pool.capped.addAndGet(kept.size() - keptCount);
    keptCount = kept.size();
  }

  /** Removes a waiter, and returns whether the cap was keeping it back. */
  boolean abandon(Waiter waiter) {
    if (keptCount == 0) {
      return false;
    }
    boolean found;
    synchronized (this) {
      found = kept.remove(waiter);
      recount();
    }
    offerRoom();
    return found;
  }

  /** Asks the lane of the first capped waiter to admit it, if the cap has room. */
  void offerRoom() {
    if (keptCount > 0) {
      Lane lane = laneWithRoom();
      if (lane != null) {
        lane.execute(() -> letIn(lane));
      }
    }
  }

  private synchronized @Nullable Lane laneWithRoom() {
    Waiter first = kept.peek();
    return first != null && hasRoom() ? first.line().lane : null;
  }

  private void letIn(Lane lane) {
    for (Waiter next = take(lane); next != null; next = take(lane)) {
      lane.enter(next, pool.now());
    }
    offerRoom();
  }

  private synchronized @Nullable Waiter take(Lane lane) {
    if (!lane.equals(laneWithRoom())) {
      return null;
    }
    Waiter first = kept.remove();
    recount();
    first.line().countAdmitted(1);
    return first;
  }

  synchronized List<Waiter> removeAll(Lane lane) {
    List<Waiter> own = kept.stream().filter(waiter -> waiter.line().lane.equals(lane)).toList();
    kept.removeIf(waiter -> waiter.line().lane.equals(lane));
    recount();
    offerRoom();
    return own;
  }

  synchronized long longestWait(long now) {
    return kept.isEmpty() ? 0 : now - kept.element().since;
  }

  /** Takes the pool's present cap, which also binds those who are already in a lane's queue. */
  synchronized void reconfigure() {
    int next = pool.settings().capOf(name);
    if (next != cap) {
      cap = next;
      Stream.of(pool.lanes).forEach(lane -> lane.execute(() -> recall(lane)));
    }
  }

  private void recall(Lane lane) {
    ApplicationQueue line = lines.get(lane.index());
    if (line != null && cap > 0) {
      for (Waiter waiter : lane.waiters.removeAll(each -> line.equals(each.line))) {
        line.countAdmitted(-1);
        keep(waiter);
      }
    }
    offerRoom();
  }
}
