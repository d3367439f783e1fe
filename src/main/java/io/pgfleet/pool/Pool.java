package io.pgfleet.pool;

import io.pgfleet.endpoint.Address;
import io.pgfleet.stats.Counters;
import io.pgfleet.stats.LatencyKind;
import io.pgfleet.stats.LossOutcome;
import io.pgfleet.stats.ReadCounts;
import io.pgfleet.stats.Totals;
import io.pgfleet.wire.ErrorOrNotice;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The server connections of one database and user. Any thread may hold it. */
public final class Pool {
  /** Names a pool. */
  public record Key(String database, String user) implements Comparable<Key> {
    @Override
    public int compareTo(Key other) {
      return Comparator.comparing(Key::database).thenComparing(Key::user).compare(this, other);
    }
  }

  /** The error that new clients get, and the time until which they get it. */
  record Failure(ErrorOrNotice report, long until) {}

  private static final int DROPPED = -1;

  /**
   * Links a standby's pool to the primary's pool, which has the clients, and to the standby's
   * address.
   */
  record Companion(Pool primary, Address address) {}

  /** The plain reads that it has answered, if it is a standby's. */
  public final LongAdder servedReads = new LongAdder();

  final @Nullable Companion companion;
  final StandbyPools standbys = new StandbyPools(this);
  final ConnectionLimits limits;

  /** Null unless it reads from standbys. */
  volatile @Nullable StandbyRoutes routes;

  final Lane[] lanes;
  final Quota quota = new Quota();
  final Scheduler scheduler;
  final ConnectionFactory connectionFactory;

  /** The waiters who need a connection of their own. */
  final Map<Waiter, Lane> owners = new ConcurrentHashMap<>();

  final Applications applications = new Applications(this);

  /** The waiters that their application's cap keeps out of the lanes' queues. */
  final AtomicInteger capped = new AtomicInteger();

  /** While it is set, nobody is given a connection. */
  volatile boolean lendingStopped;

  /** Whether a rollout holds the pool. That also stops clients that keep their connection. */
  volatile boolean heldForRollout;

  /** Whether the queue is fair between applications. The query path reads this copy. */
  volatile boolean fair;

  /** Whether a new waiter is worth waking the scheduler for. */
  volatile boolean mayGrow = true;

  /**
   * Whether the pool's timer is off. A thread that gives the pool work must publish that work
   * first, and then read this.
   */
  volatile boolean resting;

  volatile @Nullable Failure failure;

  /** See {@link #expectRestart}. */
  private volatile @Nullable Long restartingUntil;

  private final AtomicInteger pinned = new AtomicInteger();

  private final Key key;
  private final LongSupplier clock;
  private final AtomicInteger clients = new AtomicInteger();
  private final AtomicInteger lookups = new AtomicInteger();
  private final AtomicInteger aside = new AtomicInteger();
  private final AtomicLong retiredAt;
  private volatile PoolSettings settings;

  Pool(Key key, PoolSettings poolSettings, Pools pools, @Nullable Companion companion) {
    this.companion = companion;
    limits = pools.limitsFor(companion);
    this.key = key;
    this.settings = poolSettings;
    fair = poolSettings.isFair();
    clock = pools::now;
    retiredAt = new AtomicLong(now() - poolSettings.lifetime());
    lanes = new Lane[pools.runtime.loops().size()];
    Arrays.setAll(
        lanes,
        i ->
            new Lane(
                this,
                i,
                pools.runtime.loops().get(i),
                companion == null ? new Counters() : companion.primary.lanes[i].counters()));
    heldForRollout = pools.flags().isHeld(key.database());
    lendingStopped = heldForRollout;
    scheduler = new Scheduler(this, pools);
    connectionFactory =
        companion == null
            ? pools.connectionFactories.apply(key)
            : companion.primary.connectionFactory.forStandby();
  }

  public Key key() {
    return key;
  }

  public boolean isOfStandby() {
    return companion != null;
  }

  /** Null unless it reads from standbys. */
  public @Nullable StandbyRoutes standbyRoutes() {
    return routes;
  }

  /** Returns this pool and its standbys' pools. Only the control loop may call it. */
  public Stream<Pool> withStandbys() {
    return Stream.concat(Stream.of(this), standbys.pools.values().stream());
  }

  /** Whether a new waiter can be served at all. */
  public boolean isOpen(long now) {
    return !lendingStopped && failure(now) == null;
  }

  public PoolSettings settings() {
    return settings;
  }

  public Lane lane(int loop) {
    return lanes[loop];
  }

  public boolean isHeldForRollout() {
    return heldForRollout;
  }

  public ConnectionFactory connectionFactory() {
    return connectionFactory;
  }

  /** Counts a client out; {@link Pools#enter} counted it in. */
  public void leave() {
    if (clients.decrementAndGet() == 0) {
      resumeTimer();
    }
  }

  /** Counts the waiters who run {@code auth_query}, and so go first when slots are scarce. */
  public void countLookups(int change) {
    lookups.addAndGet(change);
  }

  /** Counts the connections that serve no transactions, and so come on top of {@code pool_size}. */
  public void setAside(int change) {
    aside.addAndGet(change);
    scheduler.wake();
  }

  /** Counts a pinned client in. */
  public void pin() {
    if (pinned.incrementAndGet() >= settings.size()) {
      scheduler.wake();
    }
  }

  public void unpin() {
    if (pinned.getAndDecrement() >= settings.size()) {
      scheduler.wake();
    }
  }

  /** How many of its connections pinned clients hold. */
  public int pinned() {
    return pinned.get();
  }

  /**
   * Whether pinned clients hold {@code pool_size} connections, or all that the other limits allow.
   * For the control loop only.
   */
  public boolean isFilledByPins() {
    return pinned() >= settings.size()
        || isBlockedByPins()
        || (pinned() > 0 && unpinned() == 0 && limits.room(this) <= 0);
  }

  /**
   * Whether clients wait while every connection is pinned and a limit forbids another. For the
   * control loop only.
   */
  public boolean isBlockedByPins() {
    return pinned() > 0
        && unpinned() == 0
        && queued() > 0
        && !lendingStopped
        && (limits.room(this) <= 0 || scheduler.isRationed());
  }

  /** Its connections, open or opening, that can serve a client who is not pinned. */
  int unpinned() {
    return Math.max(0, slots().size() - aside.get() - pinned());
  }

  /** Whether a new waiter is likely to be served without waiting for another client. */
  public boolean hasSpareCapacity(long now) {
    return isOpen(now) && (quota.live() == 0 || scheduler.idle() > 0);
  }

  /**
   * How many connections it may have, with the reserve or without. That is always one more than are
   * pinned, since a pinned client may never give its connection back.
   */
  int limit(boolean reserve) {
    long configured = (long) settings.size() + (reserve ? settings.reserve() : 0);
    return (int) Math.min(Integer.MAX_VALUE, Math.max(configured, pinned() + 1L) + aside.get());
  }

  /** Describes the pool's counts, for the error of a client whose wait timed out. */
  public String describe() {
    Failure last = failure;
    String size =
        settings.size() == Integer.MAX_VALUE ? "no limit" : "pool_size " + settings.size();
    int pins = pinned();
    return "Pool %s/%s has %d server connections (%s%s) and %d clients waiting%s%s%s."
        .formatted(
            key.database(),
            key.user(),
            quota.live(),
            size,
            pins == 0 ? "" : "; " + pins + " pinned by clients' session state, see SHOW HAZARDS",
            waiting(),
            capped.get() == 0 ? "" : ", " + capped.get() + " of them for a cap in [applications]",
            lendingStopped ? "; it is paused" : "",
            last == null ? "" : "; " + last.report().message());
  }

  /**
   * Returns the error of the pool's last login, if that failed and its retry was not due before the
   * given time.
   */
  public @Nullable String loginErrorAfter(long nanoTime) {
    Failure last = failure;
    return last == null || last.until() - nanoTime < 0 ? null : last.report().message();
  }

  public int clients() {
    return Math.max(0, clients.get());
  }

  public int waiting() {
    return queued() + capped.get();
  }

  /** The waiters that another connection would serve. */
  int queued() {
    int sum = owners.size();
    for (Lane lane : lanes) {
      sum += lane.waiters.size();
    }
    return sum;
  }

  /** How long the first in line has waited. */
  public long longestWait(long now) {
    return Math.max(longestQueued(now), applications.longestCappedWait(now));
  }

  /** Returns the longest wait among the waiters that are {@link #queued}. */
  long longestQueued(long now) {
    long longest = 0;
    for (Lane lane : lanes) {
      longest = lane.waiters.size() > 0 ? Math.max(longest, now - lane.waiters.oldest()) : longest;
    }
    for (Waiter owner : owners.keySet()) {
      longest = Math.max(longest, now - owner.since);
    }
    return longest;
  }

  /** Returns how many of the pool's connections are in use. */
  public int busy() {
    return Stream.of(lanes).mapToInt(lane -> lane.busy).sum();
  }

  public long recentPeak(LatencyKind span, long now) {
    return Stream.of(lanes)
        .mapToLong(lane -> lane.counters().recentPeak(span, now))
        .max()
        .orElse(0);
  }

  /**
   * Returns what keeps the pool from opening a connection for a waiting client. Only the control
   * loop may call it.
   */
  public String bottleneck() {
    return !lendingStopped && capped.get() > queued() ? "application" : bottleneckOfQueue();
  }

  /** Returns the bottleneck for a client that its application's cap does not keep waiting. */
  public String bottleneckOfQueue() {
    return scheduler.bottleneck();
  }

  public Totals totals() {
    return Stream.of(lanes)
        .map(lane -> lane.counters().snapshot())
        .reduce(Totals.ZERO, Totals::plus);
  }

  public ReadCounts reads() {
    ReadCounts sum = new ReadCounts();
    Stream.of(lanes).forEach(lane -> sum.add(lane.counters().reads));
    return sum;
  }

  /** Counts the pool's lost server connections, by what became of their clients. */
  public Map<LossOutcome, Long> losses() {
    Map<LossOutcome, Long> sum = new EnumMap<>(LossOutcome.class);
    Stream.of(lanes)
        .forEach(
            lane ->
                lane.counters()
                    .losses
                    .forEach((outcome, count) -> sum.merge(outcome, count, Long::sum)));
    return sum;
  }

  /** Returns the pool's connections. Only the control loop may call it. */
  public Collection<Slot> slots() {
    return scheduler.slots();
  }

  /** Whether it has, or would open, a connection to such an address. For the control loop only. */
  public boolean reaches(Predicate<Address> server) {
    return scheduler.route.reaches(server);
  }

  /**
   * Closes its idle connections there, and leaves {@code min_pool_size} aside for a moment. Gives
   * how many it still has there. For the control loop only.
   */
  public int closeIdle(Predicate<Address> server) {
    scheduler.suspendMinimum();
    for (Lane lane : lanes) {
      lane.execute(() -> lane.closeIdle(server, CloseReason.DATABASE_WANTED.closeCause()));
    }
    return (int) slots().stream().filter(slot -> server.test(slot.address)).count();
  }

  /**
   * Has the next login ask the server, since the database may have come or gone. A pool with a
   * connection knows that it has not. For the control loop only.
   */
  public void forgetLogins() {
    if (quota.live() == 0) {
      scheduler.suspendMinimum();
      connectionFactory.forget();
      scheduler.clearFailures();
    }
  }

  boolean enter() {
    int before = clients.getAndUpdate(count -> count == DROPPED ? count : count + 1);
    if (before == 0) {
      resumeTimer();
    }
    return before != DROPPED;
  }

  /** Restarts the pool's timer, without waiting. Any thread may call it. */
  void resumeTimer() {
    if (resting) {
      resting = false;
      scheduler.resume();
    }
  }

  /** Closes the pool to new clients, if it has none. */
  boolean drop() {
    return clients.compareAndSet(0, DROPPED);
  }

  boolean isDropped() {
    return clients.get() == DROPPED;
  }

  boolean hasLookups() {
    return lookups.get() > 0;
  }

  void settings(PoolSettings next) {
    settings = next;
    fair = next.isFair();
    applications.reconfigure();
  }

  /**
   * Has an unreachable server tried again quickly for this long, while clients wait. Otherwise the
   * node's own look at a server that is restarting would fail clients for {@code
   * server_login_retry}.
   */
  public void expectRestart(Duration within) {
    restartingUntil = now() + within.toNanos();
  }

  boolean expectsRestart(long now) {
    Long until = restartingUntil;
    return until != null && now - until < 0;
  }

  @Nullable ErrorOrNotice failure(long now) {
    Failure last = failure;
    return last != null && now - last.until() < 0 && !lendingStopped && quota.live() == 0
        ? last.report()
        : null;
  }

  /**
   * Whether a connection may be closed for its age now. The closes of connections that were opened
   * together are spread over one lifetime.
   */
  boolean mayRetire(long now) {
    long last = retiredAt.get();
    return settings.lifetime() == 0
        || (now - last >= settings.lifetime() / settings.size()
            && retiredAt.compareAndSet(last, now));
  }

  long now() {
    return clock.getAsLong();
  }
}
