package io.pgfleet.pool;

import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Address;
import io.pgfleet.stats.Counters;
import io.pgfleet.wire.ErrorOrNotice;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One event loop's part of a pool: its idle connections and its waiting clients.
 *
 * <p>Lanes see each other only through the volatile counts. A lane publishes a waiter and then
 * looks for idle connections, or publishes an idle connection and then looks for waiters, so at
 * least one of two lanes that race sees the other.
 */
@SuppressWarnings("NonAtomicVolatileUpdate") // Only the lane's own loop writes its counts.
public final class Lane {

  final Pool pool;
  final WaitQueue waiters = new WaitQueue(this);
  final AtomicInteger incoming = new AtomicInteger();
  final IdleConnections idle = new IdleConnections();
  volatile int owned;

  /** The most clients that were linked or waiting since the scheduler last looked. */
  int peak;

  int busy;

  private final int index;
  private final Pools.Loop loop;
  private final Counters counters;
  private final AtomicBoolean nudged = new AtomicBoolean();
  private final AtomicBoolean timed = new AtomicBoolean();
  private final Runnable rebalance = this::rebalance;
  private final Runnable timeUp = this::timeUp;
  private final MovePolicy moves;
  private final ArrayDeque<Slot> freed = new ArrayDeque<>(2);
  private boolean dispatching;

  Lane(Pool pool, int index, Pools.Loop loop, Counters counters) {
    this.counters = counters;
    this.pool = pool;
    this.index = index;
    this.loop = loop;
    moves = new MovePolicy(this, pool.now());
  }

  public Pool pool() {
    return pool;
  }

  public int index() {
    return index;
  }

  public Counters counters() {
    return counters;
  }

  public boolean hasIdle() {
    return !idle.isEmpty() && !pool.lendingStopped;
  }

  /** Sets the application of a waiter that is not queued, or null when the waiter leaves. */
  public void enrol(Waiter waiter, @Nullable String application) {
    assert loop.isCurrent();
    Application before = waiter.application();
    waiter.line = application == null ? null : pool.applications.join(application).lineIn(this);
    if (before != null) {
      pool.applications.leave(before);
    }
  }

  /** Serves the waiter now, or queues it, or refuses it while logins are failing. */
  public void acquire(Waiter waiter, long now) {
    assert loop.isCurrent();
    waiter.since = now;
    if (countIn(waiter)) {
      enter(waiter, now);
    }
  }

  /** Counts the waiter against its application's cap, and returns false if that is reached. */
  private boolean countIn(Waiter waiter) {
    Application application = waiter.application();
    return application == null || application.admit(waiter, waiter.line());
  }

  /** Serves or queues a waiter that its application's cap has let through. */
  void enter(Waiter waiter, long now) {
    peak = Math.max(peak, busy + waiters.size() + 1);
    Slot slot = waiters.isEmpty() ? takeIdle(waiter) : null;
    if (slot != null) {
      pool.resumeTimer();
      serve(waiter, slot, now);
      return;
    }
    ErrorOrNotice failure = pool.failure(now);
    if (failure != null && !waiter.waitsOutFailures()) {
      countOut(waiter);
      waiter.refuse(CloseReason.SERVER_LOGIN_FAILING.reporting(failure));
      return;
    }
    waiters.add(waiter, now);
    announce(now);
  }

  public boolean hasWaiters() {
    return !waiters.isEmpty();
  }

  /**
   * Takes up to {@code most} waiters out of the queue, who share the connection that the leader has
   * just been given. They are of its application, so each application still gets its turn.
   */
  public void takeFollowers(Waiter leader, int most, Predicate<Waiter> takes, long now) {
    assert loop.isCurrent();
    if (!pool.lendingStopped) {
      waiters.takeFollowers(leader, most, 2 * most, takes, now);
    }
  }

  static void countOut(Waiter waiter) {
    if (waiter.line != null) {
      waiter.line.left();
    }
  }

  /** Puts a waiter back at the head: its connection died unused, or its read was taken back. */
  public void retry(Waiter waiter) {
    assert loop.isCurrent();
    if (countIn(waiter)) {
      long now = pool.now();
      waiters.addFirst(waiter, now);
      announce(now);
      nudge();
    }
  }

  /** Puts a new waiter at the head of the queue. */
  public void acquireFirst(Waiter waiter, long now) {
    waiter.since = now;
    retry(waiter);
  }

  /** Has a connection opened for this waiter alone. */
  public void acquireOwn(Waiter waiter, long now) {
    waiter.since = now;
    pool.owners.put(waiter, this);
    pool.scheduler.wake();
  }

  /** Takes a waiter out of the queue. */
  public void abandon(Waiter waiter) {
    assert loop.isCurrent();
    Application application = waiter.application();
    if (waiters.remove(waiter)) {
      countOut(waiter);
    } else if (application == null || !application.abandon(waiter)) {
      pool.owners.remove(waiter);
    }
  }

  /** Takes back a connection that is ready for anyone. */
  public void release(Slot slot, long now) {
    assert loop.isCurrent();
    slot.takeBack();
    slot.idleSince = now;
    CloseCause reason = reasonToClose(slot, now);
    if (reason != null) {
      slot.close(reason);
    } else {
      offer(slot, now);
    }
  }

  void admit(Slot slot) {
    assert loop.isCurrent();
    owned++;
    slot.become(Slot.Status.BUSY);
    if (slot.owner == null) {
      release(slot, pool.now());
    } else if (pool.owners.remove(slot.owner) != null) {
      serve(slot.owner, slot, pool.now());
    } else {
      slot.close(CloseReason.REPLICATION_CLIENT_LEFT.closeCause());
    }
  }

  private @Nullable CloseCause reasonToClose(Slot slot, long now) {
    CloseCause marked = slot.dueCloseCause();
    if (marked != null || slot.fresh) {
      return marked;
    }
    return now - slot.bornAt >= pool.settings().lifetime() && pool.mayRetire(now)
        ? CloseReason.SERVER_LIFETIME_OVER.closeCause()
        : slot.shed(now);
  }

  /** Serving a waiter can release a connection at once, so this loops rather than recurses. */
  private void offer(Slot slot, long now) {
    freed.add(slot);
    if (dispatching) {
      return;
    }
    dispatching = true;
    try {
      for (Slot next = freed.poll(); next != null; next = freed.poll()) {
        if (next.status() != Slot.Status.CLOSING) {
          place(next, now);
        }
      }
    } finally {
      dispatching = false;
    }
  }

  private void place(Slot slot, long now) {
    Lane other = pool.lendingStopped ? null : moves.neediest(slot, now);
    if (other != null) {
      moves.moved(now);
      move(slot, other);
    } else if (!waiters.isEmpty() && !pool.lendingStopped) {
      serve(waiters.next(now), slot, now);
    } else {
      slot.become(Slot.Status.IDLE);
      idle.add(slot);
      lookAgainIfOthersWait();
    }
  }

  private void serve(Waiter waiter, Slot slot, long now) {
    slot.fresh = false;
    slot.become(Slot.Status.BUSY);
    slot.lendTo(waiter);
    waiter.serve(slot, now);
  }

  private void move(Slot slot, Lane to) {
    to.incoming.incrementAndGet();
    slot.become(Slot.Status.MOVING);
    owned--;
    slot.lane = to;
    slot.moveTo(to.index, () -> to.arrive(slot));
  }

  private void arrive(Slot slot) {
    long now = pool.now();
    owned++;
    boolean alive = slot.status() == Slot.Status.MOVING;
    slot.become(Slot.Status.BUSY);
    // It came for our first waiter, who gets it before any other lane is considered.
    if (alive && !waiters.isEmpty() && !pool.lendingStopped && slot.dueCloseCause() == null) {
      Waiter waiter = waiters.next(now);
      incoming.decrementAndGet();
      serve(waiter, slot, now);
      return;
    }
    incoming.decrementAndGet();
    if (alive) {
      release(slot, now);
    }
    if (!waiters.isEmpty()) {
      // While the connection was moving, other lanes counted our first waiter as provided for.
      announce(now);
    }
  }

  private @Nullable Slot takeIdle(Waiter waiter) {
    while (!idle.isEmpty() && !pool.lendingStopped) {
      Slot slot = pool.settings().roundRobin() ? idle.take(true) : idle.takePreferred(waiter);
      idle.publish();
      CloseCause reason = slot.dueCloseCause();
      if (reason == null) {
        return slot;
      }
      slot.close(reason);
    }
    return null;
  }

  /** Tells the other lanes and the scheduler that this lane has waiters. */
  private void announce(long now) {
    boolean spare = false;
    for (Lane other : pool.lanes) {
      if (other.idle.count() > 0 && !pool.lendingStopped) {
        spare = true;
        if (MovePolicy.mayTake(this, other.idle.coldest(), now)) {
          other.nudge();
        } else {
          other.nudgeLater();
        }
      }
    }
    if (!spare && pool.mayGrow) {
      pool.scheduler.wake();
    } else {
      pool.resumeTimer();
    }
  }

  /** Has this lane look over its idle connections, on its own loop. Any thread may call it. */
  void nudge() {
    if (nudged.compareAndSet(false, true)) {
      loop.execute(rebalance);
    }
  }

  private void nudgeLater() {
    if (!timed.get() && timed.compareAndSet(false, true)) {
      loop.schedule(timeUp, MovePolicy.MOVE_DELAY_NANOS);
    }
  }

  private void timeUp() {
    timed.set(false);
    rebalance();
  }

  private void lookAgainIfOthersWait() {
    if (idle.isEmpty() || pool.lendingStopped) {
      return;
    }
    for (Lane other : pool.lanes) {
      if (MovePolicy.isWanting(other)) {
        nudgeLater();
        return;
      }
    }
  }

  private void rebalance() {
    assert loop.isCurrent();
    nudged.set(false);
    long now = pool.now();
    while (!idle.isEmpty()
        && !pool.lendingStopped
        && (!waiters.isEmpty() || moves.neediest(idle.longestIdle(), now) != null)) {
      Slot slot = idle.take(waiters.isEmpty());
      slot.become(Slot.Status.BUSY);
      CloseCause reason = slot.dueCloseCause();
      if (reason != null) {
        slot.close(reason);
      } else {
        offer(slot, now);
      }
      idle.publish();
    }
    lookAgainIfOthersWait();
    if (pool.mayGrow && pool.queued() > 0) {
      pool.scheduler.wake();
    }
  }

  /** Closes the idle connections that are due, longest idle first. */
  void sweep() {
    assert loop.isCurrent();
    long now = pool.now();
    rebalance();
    long timeout = pool.settings().config().get(Settings.SERVER_IDLE_TIMEOUT).toNanos();

    for (Slot slot : idle.longestFirst()) {
      slot.fresh = false;
      CloseCause reason =
          pool.settings().lifetime() == 0 && slot.dueCloseCause() == null
              ? slot.shed(now)
              : reasonToClose(slot, now);
      if (reason == null
          && timeout > 0
          && now - slot.idleSince > timeout
          && pool.quota.live() > pool.settings().minimum()) {
        reason = CloseReason.SERVER_IDLE_TIMEOUT.closeCause();
      }
      if (reason != null) {
        slot.close(reason);
      }
    }
  }

  void closeIdle(Predicate<Address> server, CloseCause why) {
    idle.longestFirst().stream()
        .filter(slot -> server.test(slot.address))
        .forEach(slot -> slot.close(why));
  }

  void refuseAll(CloseCause why) {
    List<Waiter> refused = new ArrayList<>(pool.applications.removeCapped(this));
    for (Waiter waiter : waiters.removeAll(all -> true)) {
      countOut(waiter);
      refused.add(waiter);
    }
    for (Waiter owner : List.copyOf(pool.owners.keySet())) {
      if (pool.owners.remove(owner, this)) {
        refused.add(owner);
      }
    }
    refused.forEach(waiter -> waiter.refuse(why));
  }

  void execute(Runnable task) {
    loop.execute(task);
  }

  void recount(Slot.Status from, Slot.Status to) {
    busy += (to == Slot.Status.BUSY ? 1 : 0) - (from == Slot.Status.BUSY ? 1 : 0);
    if (to == Slot.Status.CLOSING && from != Slot.Status.OPENING) {
      owned--;
    }
  }
}
