package io.pgfleet.pool;

import io.pgfleet.budget.ConnectionPermit;
import io.pgfleet.budget.PoolDemand;
import io.pgfleet.config.Settings;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The slow work of one pool, on the control loop: opening, limits, the reserve and failures. */
final class Scheduler {
  private static final Logger LOG = LoggerFactory.getLogger(Scheduler.class);
  private static final int MAX_OPENING = 8;

  /** How long a burst of demand is remembered, so that a share does not flicker. */
  private static final long PEAK_NANOS = TimeUnit.MILLISECONDS.toNanos(200);

  /** How long a busy pool gets to yield a connection, and a starved one waits before it must. */
  private static final long YIELD_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  private static final long SWEEP_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

  /** Longer than from one request to close the idle connections to the next. */
  private static final long SUSPENSION_NANOS = TimeUnit.SECONDS.toNanos(2);

  final PlanTimer timer;
  final Route route;

  private final Pool pool;
  private final Pools pools;
  private final Executor control;
  private final AddressSelector addresses;
  private final Map<Slot, ConnectionPermit> slots = new LinkedHashMap<>();
  private final Set<Slot> opening = new HashSet<>();
  private final AtomicBoolean awake = new AtomicBoolean();
  private int window = 1;
  private int peak;
  private int lastPeak;
  private int evictingTo = Integer.MAX_VALUE;
  private int plannedLimit;

  /** The part of {@link #plannedLimit} that takes nothing from the reserve. */
  private int plannedWithoutReserve;

  private long evictingSince;
  private long peakSince;
  private long sweptAt;
  private long usedAt;
  private long minimumFrom;
  private boolean used;

  Scheduler(Pool pool, Pools pools) {
    this.pool = pool;
    this.pools = pools;
    control = pools.runtime.control();
    timer = new PlanTimer(pool);
    route = new Route(pool, pools.budget);
    addresses = new AddressSelector(pool, pools, route);
    usedAt = pools.now();
    peakSince = usedAt;
    sweptAt = usedAt;
    minimumFrom = usedAt;
  }

  /** Runs a task on the control loop, and then plans again. Any thread may call it. */
  void tell(Consumer<Scheduler> news) {
    control.execute(
        () -> {
          news.accept(this);
          wake();
        });
  }

  /** Asks for a new plan. Any thread may call it. */
  void wake() {
    if (awake.compareAndSet(false, true)) {
      pools.plan(this);
    }
  }

  /**
   * Plans after an idle period, which starts the timer. The budget is not asked until the timer
   * fires.
   */
  void resume() {
    control.execute(
        () -> {
          if (!pool.isDropped()) {
            plan(pools.now());
          }
        });
  }

  /** Works out which connections the pool should keep and open. The budget may then allow fewer. */
  void plan(long now) {
    assert pools.runtime.isOnControl();
    awake.set(false);
    boolean hadClients = pool.clients() > 0;
    boolean paused = pools.isPaused(pool.key().database());
    pool.heldForRollout = pools.flags().isHeld(pool.key().database());
    hold(paused || pool.heldForRollout);
    addresses.follow(slots.keySet(), now);
    plannedWithoutReserve = pool.limit(false);
    int limit =
        reserveIsDue(now) && pool.settings().reserve() > 0
            ? pool.limit(true)
            : plannedWithoutReserve;
    int room = Math.min(limit - slots.size(), pool.limits.room(pool));
    plannedLimit = limit;

    // Set before the waiters are counted, so that one who comes later wakes us.
    pool.mayGrow = !pool.lendingStopped && (room > 0 || slots.isEmpty());
    int coming = idle() + Stream.of(pool.lanes).mapToInt(lane -> lane.incoming.get()).sum();
    int owners = pool.owners.size();
    int unserved = Math.max(0, pool.queued() - owners - coming) + owners - opening.size();
    boolean suspended = now - minimumFrom < 0;
    int minimum = paused || suspended || !pools.keepsMinimum ? 0 : minimum();
    int wanted =
        pool.lendingStopped || pools.isGone(pool) ? 0 : Math.max(unserved, minimum - slots.size());
    if (unserved > 0 && room <= 0 && !pool.lendingStopped) {
      makeRoom(limit, owners, now);
    }
    if (owners > 0
        && !pool.lendingStopped
        && opening.isEmpty()
        && pool.longestQueued(now) > YIELD_NANOS) {
      // Whatever the limit is, the pool's own connections count against it.
      makeRoomForOwner(now);
    }
    int demand =
        paused
            ? 0
            : Math.min(
                demand(now),
                Math.min(
                    Math.max(limit, live()), slots.size() + Math.max(1, pool.limits.room(pool))));
    int toOpen = Math.max(0, Math.min(Math.min(wanted, room), window - opening.size()));
    route.ask(demand, minimum, toOpen, starvedSince(now), now);
    keep(paused, now);
    boolean wasUsed = used;
    used = hadClients || !slots.isEmpty();
    usedAt = used || wasUsed ? now : usedAt;
    timer.planned(
        demand == 0 && wanted <= 0 && !isShrinking() && !suspended,
        hadClients,
        slots.keySet(),
        now);
  }

  private int minimum() {
    PoolSettings poolSettings = pool.settings();
    return (pool.clients() > 0 || poolSettings.database().forcedUser() != null)
            && !pools.isGone(pool)
        ? poolSettings.minimum()
        : 0;
  }

  /** Suspends {@code min_pool_size} briefly, so that connections open only for waiters. */
  void suspendMinimum() {
    minimumFrom = pools.now() + SUSPENSION_NANOS;
    wake();
  }

  private void hold(boolean held) {
    if (pool.lendingStopped != held) {
      pool.lendingStopped = held;
      Stream.of(pool.lanes).forEach(Lane::nudge);
    }
  }

  private boolean reserveIsDue(long now) {
    long timeout = pool.settings().config().get(Settings.RESERVE_POOL_TIMEOUT).toNanos();
    return timeout > 0 && pool.longestQueued(now) >= timeout;
  }

  private void makeRoom(int limit, int owners, long now) {
    if (slots.size() < limit) {
      pool.limits.evictFor(pool, now);
    } else if (owners > 0) {
      makeRoomForOwner(now);
    }
  }

  private void makeRoomForOwner(long now) {
    if (!isShrinking()
        && live() > 0
        && slots.size() == live() + opening.size()
        && route.retryAt(now) == now) {
      evictOne(now);
    }
  }

  private int demand(long now) {
    int present = pool.queued();
    int burst = pool.owners.size();
    boolean turn = now - peakSince >= PEAK_NANOS;
    for (Lane lane : pool.lanes) {
      // Read and reset from another thread: a lost update only shortens a peak.
      present += lane.busy;
      burst += lane.peak;
      lane.peak = 0;
    }
    if (turn) {
      lastPeak = peak;
      peak = 0;
      peakSince = now;
    }
    // An idle connection is of no use to a waiter who needs its own.
    present += pool.owners.isEmpty() ? 0 : idle();
    peak = Math.max(peak, Math.max(present, burst));
    return Math.max(peak, lastPeak);
  }

  private long starvedSince(long now) {
    if (pool.queued() == 0 || !slots.isEmpty()) {
      return PoolDemand.NOT_STARVED;
    }
    // Rounded, so that the claim stays the same from one plan to the next.
    return pool.hasLookups()
        ? 0
        : (pools.runtime.epochMillis() - TimeUnit.NANOSECONDS.toMillis(pool.longestQueued(now)))
            / 20
            * 20;
  }

  private void keep(boolean paused, long now) {
    if (now - evictingSince > YIELD_NANOS * 10 || live() <= evictingTo) {
      evictingTo = Integer.MAX_VALUE;
    }
    int overLimit = Math.max(0, -pool.limits.room(pool) - (slots.size() - opening.size() - live()));
    if (paused || pools.isGone(pool)) {
      pool.quota.keep(0, paused ? CloseReason.PAUSED : CloseReason.DATABASE_REMOVED);
    } else if (evictingTo != Integer.MAX_VALUE) {
      pool.quota.keep(evictingTo, CloseReason.EVICTED);
    } else {
      pool.quota.keep(
          Math.min(pool.limit(true), overLimit > 0 ? live() - 1 : Integer.MAX_VALUE),
          CloseReason.TOO_MANY_SERVERS);
    }
    if (pool.quota.isOver() || now - sweptAt >= SWEEP_NANOS) {
      sweptAt = now;
      sweep();
    }
  }

  /** Has the lanes close the idle connections that must go. */
  void sweep() {
    for (Lane lane : pool.lanes) {
      if (lane.idle.count() > 0) {
        lane.execute(lane::sweep);
      }
    }
  }

  void open(PoolEndpoint endpoint, ConnectionPermit permit) {
    assert pools.runtime.isOnControl();
    if (pool.lendingStopped
        || slots.size() >= plannedLimit
        || pool.limits.room(pool) <= 0
        || !route.leadsTo(endpoint)) {
      permit.release();
      return;
    }
    if (slots.size() >= plannedWithoutReserve) {
      LOG.warn(
          "{}/{} taking connection from reserve_pool", pool.key().database(), pool.key().user());
    }
    Map.Entry<Waiter, Lane> owner =
        pool.owners.entrySet().stream()
            .filter(entry -> opening.stream().noneMatch(slot -> entry.getKey().equals(slot.owner)))
            .findAny()
            .orElse(null);
    Lane lane =
        owner != null
            ? owner.getValue()
            : Collections.max(List.of(pool.lanes), Comparator.comparingInt(this::shortfall));
    Slot slot =
        pool.connectionFactory.create(
            new Slot.OpenRequest(
                lane,
                endpoint,
                endpoint.address,
                pool.settings(),
                owner == null ? null : owner.getKey()));
    slots.put(slot, permit);
    opening.add(slot);
    endpoint.held++;
    pools.count(pool, 1);
    route.took(endpoint);
    lane.execute(slot::connect);
  }

  private int shortfall(Lane lane) {
    return lane.waiters.size()
        - lane.idle.count()
        - (int) opening.stream().filter(slot -> slot.lane.equals(lane)).count();
  }

  void opened(Slot slot, int pid) {
    assert pools.runtime.isOnControl();
    opening.remove(slot);
    ConnectionPermit permit = slots.get(slot);
    if (permit != null) {
      permit.opened(pid);
    }
    addresses.loginSucceeded(slot.endpoint);
    window = Math.min(MAX_OPENING, window * 2);
  }

  void failed(Slot slot, CloseCause why, boolean refused) {
    assert pools.runtime.isOnControl();
    long now = pools.now();
    opening.remove(slot);
    window = 1;
    if (slot.owner != null && refused) {
      // What this waiter asked for was refused, which says nothing about the pool.
      Waiter owner = slot.owner;
      slot.lane.execute(
          () -> {
            if (pool.owners.remove(owner) != null) {
              owner.refuse(why);
            }
          });
    } else if (slot.dueCloseCause() == null) {
      boolean failing = addresses.loginFailed(slot.endpoint, why, refused, now);
      if (failing && refused && opening.isEmpty() && hasNoneBut(slot)) {
        refuseAll(why);
      }
    }
  }

  /** Whether every other connection is on its way out. */
  private boolean hasNoneBut(Slot slot) {
    return slots.keySet().stream()
        .allMatch(
            other ->
                other.equals(slot)
                    || other.dueCloseCause() != null
                    || other.status() == Slot.Status.CLOSING);
  }

  void refuseAll(CloseCause why) {
    Stream.of(pool.lanes).forEach(lane -> lane.execute(() -> lane.refuseAll(why)));
  }

  void ended(Slot slot) {
    assert pools.runtime.isOnControl();
    ConnectionPermit permit = slots.remove(slot);
    if (permit != null) {
      opening.remove(slot);
      permit.release();
      slot.endpoint.held--;
      evictingTo = Integer.MAX_VALUE;
      pools.count(pool, -1);
    }
  }

  /** Makes every present connection close at its release, and forgets failures. */
  void renew() {
    assert pools.runtime.isOnControl();
    slots.keySet().forEach(slot -> slot.closeAtRelease(CloseReason.DATABASE_CHANGED.closeCause()));
    pool.connectionFactory.forget();
    clearFailures();
    sweep();
  }

  void clearFailures() {
    route.clearFailures(pools.now());
    pool.failure = null;
  }

  void evictOne(long now) {
    evictingTo = live() - 1;
    evictingSince = now;
    pool.quota.keep(evictingTo, CloseReason.EVICTED);
    sweep();
  }

  /**
   * Whether this pool should get one of the other pool's connections. Pinned connections count on
   * neither side, since they serve no waiter.
   */
  boolean deservesOneOf(Scheduler other, long now) {
    long wait = pool.longestQueued(now);
    return wait > YIELD_NANOS
        && (other.yieldable() > pool.unpinned() + 1
            || (pool.unpinned() == 0 && wait > other.pool.longestQueued(now)));
  }

  /** Returns the pool's open connections that no pinned client holds. */
  int yieldable() {
    return live() - pool.pinned();
  }

  String bottleneck() {
    if (pool.lendingStopped) {
      return "pause";

    } else if (slots.size() >= plannedLimit || pool.limits.room(pool) <= 0) {
      return "pool";
    }
    return isRationed() ? "budget" : "postgres";
  }

  boolean isRationed() {
    return opening.isEmpty() && route.isRationed();
  }

  boolean isShrinking() {
    return evictingTo != Integer.MAX_VALUE;
  }

  int live() {
    return pool.quota.live();
  }

  int idle() {
    return Stream.of(pool.lanes).mapToInt(lane -> lane.idle.count()).sum();
  }

  Collection<Slot> slots() {
    return Collections.unmodifiableSet(slots.keySet());
  }

  Pool pool() {
    return pool;
  }

  /** How long the pool has had neither clients nor connections. */
  long unusedFor(long now) {
    if (!slots.isEmpty()) {
      return -1;
    }
    return used ? 0 : now - usedAt;
  }

  /**
   * Starts the scheduler, which then runs {@code setTimer} whenever it wants to be woken at the
   * next beat.
   */
  void start(Runnable setTimer) {
    timer.use(setTimer);
    wake();
  }

  /** Stops the scheduler, and withdraws its demand from the budget. */
  void stop() {
    timer.use(() -> {});
    route.close();
  }
}
