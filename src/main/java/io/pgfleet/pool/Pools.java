package io.pgfleet.pool;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.budget.Budget;
import io.pgfleet.budget.BudgetSettings;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.UsableAddresses;
import io.pgfleet.stats.Totals;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Every pool of the node. Other threads may call only enter, flags and wake. */
public final class Pools {
  /** Far above real use; it bounds what a flood of names for the {@code *} entry can cost. */
  public static final int MAX_POOLS = 20_000;

  /** A tick takes time for each pool, so the pause between ticks grows by this much for each. */
  private static final long REST_NANOS_PER_POOL = TimeUnit.MICROSECONDS.toNanos(400);

  private static final long BEAT_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
  private static final long MAX_REST_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

  private static final Logger LOG = LoggerFactory.getLogger(Pools.class);

  /** A thread that serves clients. Any thread may give it tasks. */
  public interface Loop extends Executor {
    void schedule(Runnable task, long nanos);

    /** Whether the calling thread is this loop's. */
    boolean isCurrent();
  }

  /** The threads and the time that pools run on. */
  public interface Loops {
    Executor control();

    /** Whether the calling thread is the control loop's. */
    boolean isOnControl();

    List<Loop> loops();

    long nanoTime();

    long epochMillis();
  }

  final ConnectionLimits limits = new ConnectionLimits(this::config);

  final Loops runtime;
  final Budget budget;
  final Endpoints endpoints;
  final Function<Pool.Key, ConnectionFactory> connectionFactories;
  private final Map<Address, ConnectionLimits> standbyLimits = new HashMap<>();
  private final DatabaseFlags flags = new DatabaseFlags();
  private final Map<Pool.Key, Pool> pools = new ConcurrentHashMap<>();
  private final Map<Pool, Runnable> undeployers = new HashMap<>();
  private final Map<String, Totals> pastTotals = new HashMap<>();

  private final Queue<Scheduler> due = new ConcurrentLinkedQueue<>();
  private final AtomicBoolean planning = new AtomicBoolean();
  private volatile Config config;
  private final PoolDeployer deployer;

  private long sweptAt;
  boolean keepsMinimum = true;

  /**
   * The owner calls {@link #sweepIfRested} ten times a second, and {@link #planAll} after each
   * change of a switch, an address or a role.
   */
  public Pools(
      Config config,
      Loops runtime,
      PoolDeployer deployer,
      Budget budget,
      Endpoints endpoints,
      Function<Pool.Key, ConnectionFactory> connectionFactories) {
    this.config = config;
    this.runtime = runtime;
    this.deployer = deployer;
    sweptAt = runtime.nanoTime() - MAX_REST_NANOS;
    this.budget = budget;
    this.endpoints = endpoints;
    this.connectionFactories = connectionFactories;
  }

  /** Pools' timers fire together, so that one review of the budget serves them all. */
  long nanosToNextBeat() {
    long period = BEAT_NANOS * Math.max(1, (restNanos() + BEAT_NANOS - 1) / BEAT_NANOS);
    return period - Math.floorMod(now(), period);
  }

  private long restNanos() {
    return Math.min(MAX_REST_NANOS, pools.size() * REST_NANOS_PER_POOL);
  }

  public DatabaseFlags flags() {
    return flags;
  }

  /** Counts a client into a pool, which is made if need be. Null if there are too many pools. */
  public @Nullable Pool enter(Database database, String user) {
    Pool.Key key = new Pool.Key(database.name(), user);
    while (true) {
      if (pools.size() >= MAX_POOLS && !pools.containsKey(key)) {
        return null;
      }
      Pool pool = pools.computeIfAbsent(key, absent -> create(key, database));
      if (pool.enter()) {
        return pool;
      }
      pools.remove(key, pool);
    }
  }

  private Pool create(Pool.Key key, Database database) {
    Config now = config;
    Pool pool =
        new Pool(
            key,
            PoolSettings.of(
                now, requireNonNullElse(now.database(key.database()), database), key.user()),
            this,
            null);

    pool.scheduler.tell(scheduler -> adopt(pool));
    return pool;
  }

  private void adopt(Pool pool) {
    String database = pool.key().database();
    if (pool.settings().database().automatic() && !limits.hasPools(database)) {
      LOG.info("registered new auto-database: {}", database);
    }
    limits.add(pool);
    refresh(pool);
    endpoints.track(config, List.of(pool), now());
    undeployers.put(pool, deployer.deploy(pool.scheduler, this::nanosToNextBeat));
    followStandbys(pool);
  }

  private void followStandbys(Pool pool) {
    Database database = pool.settings().database();
    if (pool.routes == null && !config.readsFromStandbys(database)) {
      return;
    }
    pool.standbys.follow(
        endpoints.replicaSet(config, database),
        select(pool),
        address -> {
          Pool standby =
              new Pool(pool.key(), pool.settings(), this, new Pool.Companion(pool, address));
          standby.limits.add(standby);
          undeployers.put(standby, deployer.deploy(standby.scheduler, this::nanosToNextBeat));
          return standby;
        });
  }

  /**
   * Returns the connection limits for a server. The limits on a database and a user apply to each
   * standby separately.
   */
  ConnectionLimits limitsFor(Pool.@Nullable Companion companion) {
    return companion == null
        ? limits
        : standbyLimits.computeIfAbsent(
            companion.address(), absent -> new ConnectionLimits(this::config));
  }

  /** Returns every pool, including those of standbys. */
  public List<Pool> withStandbys() {
    return withStandbys(null).toList();
  }

  /** Returns one database's pools with those of its standbys, or every database's for null. */
  public Stream<Pool> withStandbys(@Nullable String database) {
    return Stream.concat(
            pools.values().stream(), undeployers.keySet().stream().filter(Pool::isOfStandby))
        .filter(pool -> database == null || pool.key().database().equals(database));
  }

  /** The pools, in order of database and user. */
  public List<Pool> all() {
    return of(null);
  }

  /** The pools in no order, which spares the control loop the sorting. */
  public List<Pool> unordered() {
    return new ArrayList<>(pools.values());
  }

  /** The pools of one database, or all of them for null. */
  public List<Pool> of(@Nullable String database) {
    return pools.values().stream()
        .filter(pool -> database == null || pool.key().database().equals(database))
        .sorted(Comparator.comparing(Pool::key))
        .toList();
  }

  /** What each database has counted, in its present pools and in those that are gone. */
  public Map<String, Totals> totals() {
    return totalsLater().get();
  }

  /** As {@link #totals}, for the pools that there are now, added up by the thread that asks. */
  public Supplier<Map<String, Totals>> totalsLater() {
    Map<String, Totals> past = new HashMap<>(pastTotals);
    List<Pool> present = unordered();
    return () -> {
      Map<String, Totals> totals = new TreeMap<>(past);
      present.forEach(pool -> totals.merge(pool.key().database(), pool.totals(), Totals::plus));
      return totals;
    };
  }

  public void configure(Config next) {
    config = next;
    withStandbys().forEach(this::refresh);
    planAll();
  }

  private void refresh(Pool pool) {
    Database database = config.database(pool.key().database());
    PoolSettings old = pool.settings();
    if (database == null) {
      pool.scheduler.refuseAll(CloseReason.DATABASE_REMOVED.closeCause());
      return;
    }
    pool.settings(PoolSettings.of(config, database, pool.key().user()));
    if (old.sameLogin(pool.settings())) {
      pool.scheduler.clearFailures();
    } else {
      pool.scheduler.renew();
    }
  }

  /**
   * Makes every pool ignore {@code min_pool_size}, so that a draining node claims only what it
   * uses.
   */
  public void stopKeepingMinimum() {
    keepsMinimum = false;
    planAll();
  }

  /** Closes a database's connections as they are released; null is every database. */
  public void reconnect(@Nullable String database) {
    withStandbys(database).forEach(pool -> pool.scheduler.renew());
  }

  /** Plans every pool, as is needed after any change of settings. */
  public void planAll() {
    long now = now();

    Map<Address, BudgetSettings> settings =
        ServerBudgetSettings.of(
            config, database -> endpoints.resolve(config, database), this::isPaused);
    budget.limit(settings);
    endpoints.refresh(
        config,
        this::isPaused,
        flags::isInTimedPause,
        settings.entrySet().stream()
            .filter(server -> server.getValue().fenced() && !server.getValue().paused())
            .map(Map.Entry::getKey)
            .toList());
    for (Database database : config.databases()) {
      String user = database.forcedUser();
      if (user != null && PoolExpiry.isKeptOpen(config, database)) {
        Optional.ofNullable(enter(database, user)).ifPresent(Pool::leave);
      }
    }
    pools.values().forEach(this::followStandbys);
    plan(withStandbys().stream().map(pool -> pool.scheduler).toList(), now);
    endpoints.track(config, pools.values(), now);
    sweep(now);
  }

  public void sweepIfRested() {
    if (now() - sweptAt >= restNanos()) {
      sweep(now());
    }
  }

  /** Drops the pools that have expired, and wakes those whose rest is over. It plans none. */
  private void sweep(long now) {
    sweptAt = now;
    endpoints.noteConverged(now, limits::poolsOf);
    for (Pool pool : List.copyOf(undeployers.keySet())) {
      if (PoolExpiry.isExpired(pool, config, isGone(pool), pools.size() > MAX_POOLS / 2, now)
          && pool.drop()) {
        forget(pool);
      } else {
        pool.scheduler.timer.resumeIfDue(now);
      }
    }
  }

  private void forget(Pool pool) {
    String database = pool.key().database();
    pools.remove(pool.key(), pool);
    Optional.ofNullable(undeployers.remove(pool)).ifPresent(Runnable::run);
    pool.limits.remove(pool);
    if (pool.companion != null) {
      pool.companion.primary().standbys.pools.values().remove(pool);
      standbyLimits.values().removeIf(each -> each.databases().isEmpty());
      return;
    }
    pool.standbys.pools.values().forEach(standby -> standby.scheduler.wake());
    if (limits.hasPools(database)) {
      pastTotals.merge(database, pool.totals(), Totals::plus);
    } else {
      pastTotals.remove(database);
      endpoints.forget(database);
    }
  }

  /** Has the budget reviewed soon, with the pools that have news. Any thread may call it. */
  public void wake() {
    if (planning.compareAndSet(false, true)) {
      runtime.control().execute(this::planDue);
    }
  }

  private void planDue() {
    planning.set(false);
    List<Scheduler> schedulers = new ArrayList<>();
    for (Scheduler next = due.poll(); next != null; next = due.poll()) {
      schedulers.add(next);
    }
    plan(schedulers, now());
  }

  void plan(Scheduler scheduler) {
    due.add(scheduler);
    wake();
  }

  private void plan(List<Scheduler> schedulers, long now) {
    schedulers.stream()
        // Not by the map, which a new pool enters only after it has asked for its first plan.
        .filter(scheduler -> !scheduler.pool().isDropped())
        .forEach(scheduler -> scheduler.plan(now));
    budget.review();
  }

  /** Counts a connection in or out. A free slot goes to the client who has waited longest. */
  void count(Pool pool, int change) {
    boolean wasFull = pool.limits.room(pool) <= 0;
    pool.limits.count(pool, change);
    if (change < 0 && wasFull) {
      long now = now();
      for (Scheduler waiting : pool.limits.waitingBeside(pool, now)) {
        if (pool.limits.room(waiting.pool()) > 0) {
          plan(List.of(waiting), now);
        }
      }
    }
  }

  /** Returns the addresses that a database's new connections may go to now. */
  public List<Address> usableAddresses(Database database) {
    return requireNonNullElse(endpoints.select(config, database).usable(), List.of());
  }

  UsableAddresses select(Pool pool) {
    Pool.Companion of = pool.companion;
    return of == null
        ? endpoints.select(config, pool.settings().database())
        : StandbyPools.selection(of.primary(), pool, of.address());
  }

  public List<DatabaseServers> databaseServers() {
    return endpoints.servers(config);
  }

  /** One database's addresses, in order. */
  public List<Endpoints.Row> endpoints(String database) {
    return endpoints.rows(config, database, limits.poolsOf(database));
  }

  /** The databases that have an entry of their own or a pool, in no order. */
  public List<String> databases() {
    List<String> names = new ArrayList<>();
    for (Database entry : config.databases()) {
      if (!entry.automatic() && !limits.databases().contains(entry.name())) {
        names.add(entry.name());
      }
    }
    names.addAll(limits.databases());
    return names;
  }

  private Config config() {
    return config;
  }

  boolean isPaused(String database) {
    return flags.allPaused() || flags.isPaused(database);
  }

  boolean isGone(Pool pool) {
    return config.database(pool.key().database()) == null
        || (pool.isOfStandby() && select(pool).severs());
  }

  long now() {
    return runtime.nanoTime();
  }
}
