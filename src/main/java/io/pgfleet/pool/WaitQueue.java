package io.pgfleet.pool;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One lane's waiting clients. The application that holds the fewest connections goes first, of
 * equal ones that whose turn was longest ago, and within it the oldest waiter. Only the lane's loop
 * changes it; any thread may read {@link #size}, {@link #oldest} and {@link #first}, which each
 * change publishes.
 */
final class WaitQueue {
  /** At most this many applications are compared. The others get their turn as they move up. */
  private static final int MAX_COMPARED = 16;

  private final Lane lane;

  /**
   * The queue for waiters of no application, and for all waiters under {@code pool_queue = fifo}.
   */
  private final ApplicationQueue common;

  /** The application queues that have waiters, in the order of their last turns. */
  private final ArrayList<ApplicationQueue> turns = new ArrayList<>(1);

  /** Holds the queues that one choice passed over. It is empty between calls. */
  private final ArrayDeque<Waiter> passed = new ArrayDeque<>(1);

  /** The ends of a list through all waiters, oldest first. */
  private @Nullable Waiter head;

  private @Nullable Waiter tail;
  private int count;
  private volatile int size;
  private volatile long oldest;
  private volatile ApplicationQueue first;

  WaitQueue(Lane lane) {
    this.lane = lane;
    common = new ApplicationQueue(null, lane);
    first = common;
  }

  int size() {
    return size;
  }

  boolean isEmpty() {
    return size == 0;
  }

  /** When the longest wait began; meaningless while it is empty. */
  long oldest() {
    return oldest;
  }

  /**
   * The application queue that was next at the last change. It is meaningless while nobody waits.
   */
  ApplicationQueue first() {
    return first;
  }

  /**
   * Whether this queue's first waiter comes before the other queue's. Both lanes may belong to
   * other threads.
   */
  boolean isAheadOf(WaitQueue other, long now) {
    ApplicationQueue ours = first;
    ApplicationQueue theirs = other.first;
    int excess = ours.isOfSameApplication(theirs) ? 0 : ours.rank(now) - theirs.rank(now);
    return excess == 0 ? oldest - other.oldest < 0 : excess < 0;
  }

  void add(Waiter waiter, long now) {
    lineFor(waiter, now).waiters.add(waiter);
    link(waiter, tail, null);
    publish(now);
  }

  void addFirst(Waiter waiter, long now) {
    lineFor(waiter, now).waiters.addFirst(waiter);
    link(waiter, null, head);
    publish(now);
  }

  private ApplicationQueue lineFor(Waiter waiter, long now) {
    ApplicationQueue line = waiter.line == null || !lane.pool.fair ? common : waiter.line;
    if (line.waiters.isEmpty()) {
      line.beginTurn(now);
      turns.add(line);
    }
    waiter.queuedIn = line;
    return line;
  }

  /** Chooses the next application queue, by the connections that each application holds. */
  ApplicationQueue choose(long now) {
    if (turns.size() <= 1) {
      return turns.isEmpty() ? common : turns.get(0);
    }
    ApplicationQueue best = common;
    int least = Integer.MAX_VALUE;
    for (int i = 0; i < turns.size() && i < MAX_COMPARED && least > 0; i++) {
      int rank = turns.get(i).rank(now);
      if (rank < least) {
        least = rank;
        best = turns.get(i);
      }
    }
    return best;
  }

  /** Removes and returns the waiter that gets the next connection. */
  Waiter next(long now) {
    ApplicationQueue line = choose(now);
    Waiter waiter = line.waiters.remove();
    waiter.overdue = line.isOverdue(now);
    line.beginTurn(now);
    turns.remove(line);
    for (int i = 0; i < turns.size() && i < MAX_COMPARED; i++) {
      turns.get(i).passOver();
    }
    if (!line.waiters.isEmpty()) {
      turns.add(line);
    }
    unlink(waiter);
    publish(now);
    return waiter;
  }

  /**
   * Takes out those of the leader's line that the test accepts, oldest first, of no more than
   * {@code looks}. Nobody else has a turn less for it, since they get no connection of their own.
   */
  void takeFollowers(Waiter leader, int most, int looks, Predicate<Waiter> takes, long now) {
    ApplicationQueue line = leader.line == null || !lane.pool.fair ? common : leader.line;
    int taken = 0;
    while (taken < most && taken + passed.size() < looks && !line.waiters.isEmpty()) {
      Waiter waiter = line.waiters.remove();
      if (takes.test(waiter)) {
        taken++;
        unlink(waiter);
        Lane.countOut(waiter);
      } else {
        passed.push(waiter);
      }
    }
    while (!passed.isEmpty()) {
      line.waiters.addFirst(passed.pop());
    }
    if (taken > 0) {
      if (line.waiters.isEmpty()) {
        turns.remove(line);
      }
      publish(now);
    }
  }

  /** Removes a waiter, and returns whether it was waiting. */
  boolean remove(Waiter waiter) {
    ApplicationQueue line = waiter.queuedIn;
    if (line == null) {
      return false;
    }
    line.waiters.remove(waiter);
    if (line.waiters.isEmpty()) {
      turns.remove(line);
    }
    unlink(waiter);
    publish(lane.pool.now());
    return true;
  }

  List<Waiter> removeAll(Predicate<Waiter> which) {
    List<Waiter> chosen = new ArrayList<>();
    for (Waiter waiter = head; waiter != null; waiter = waiter.younger) {
      if (which.test(waiter)) {
        chosen.add(waiter);
      }
    }
    chosen.forEach(this::remove);
    return chosen;
  }

  private void link(Waiter waiter, @Nullable Waiter older, @Nullable Waiter younger) {
    join(older, waiter);
    join(waiter, younger);
    count++;
  }

  private void unlink(Waiter waiter) {
    join(waiter.older, waiter.younger);
    waiter.older = null;
    waiter.younger = null;
    waiter.queuedIn = null;
    count--;
  }

  private void join(@Nullable Waiter older, @Nullable Waiter younger) {
    if (older == null) {
      head = younger;
    } else {
      older.younger = younger;
    }
    if (younger == null) {
      tail = older;
    } else {
      younger.older = older;
    }
  }

  /**
   * Publishes the queue's state to other threads. The size goes last, so that a thread which sees a
   * waiter also sees when it began to wait.
   */
  private void publish(long now) {
    if (head != null) {
      oldest = head.since;
    }
    first = choose(now);
    size = count;
  }
}
