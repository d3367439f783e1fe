package io.pgfleet.pool;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.budget.Budget;
import io.pgfleet.budget.Terms;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.Selection;
import io.pgfleet.pool.internal.CloseReason;
import io.pgfleet.stats.Stat;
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
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Every pool of the node. Only {@link #enter} and {@link #switches} are for other threads. */
public final class Pools {
  /** Far above real use; it bounds what a flood of names for the {@code *} entry can cost. */
  public static final int MOST_POOLS = 20_000;

  private static final long NEVER_CONNECTED_NANOS = TimeUnit.SECONDS.toNanos(2);

  /** A tick takes time for each pool, so with many of them ticks are rarer. */
  private static final long REST_NANOS_PER_POOL = TimeUnit.MICROSECONDS.toNanos(400);

  private static final long MOST_REST_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

  private static final Logger LOG = LoggerFactory.getLogger(Pools.class);

  /** A thread that serves clients. Any thread may give it tasks. */
  public interface Loop extends Executor {
    void schedule(Runnable task, long nanos);
  }

  /** The threads and the time that pools run on. */
  public interface Loops {
    Executor control();

    List<Loop> loops();

    long nanoTime();

    long epochMillis();
  }

  private final Loops runtime;
  private final Budget budget;
  private final Endpoints endpoints;
  private final Function<Pool.Key, Dialer> dialers;
  private final Switches switches = new Switches();
  private final Map<Pool.Key, Pool> pools = new ConcurrentHashMap<>();
  private final Map<String, ConnectionLimit> byDatabase = new HashMap<>();
  private final Map<String, ConnectionLimit> byUser = new HashMap<>();
  private final Map<String, Totals> pastTotals = new HashMap<>();

  private final Queue<Scheduler> due = new ConcurrentLinkedQueue<>();
  private final AtomicBoolean planning = new AtomicBoolean();
  private volatile Config config;
  private long tickedAt;

  public Pools(
      Config config,
      Loops runtime,
      Budget budget,
      Endpoints endpoints,
      Function<Pool.Key, Dialer> dialers) {
    this.config = config;
    this.runtime = runtime;
    tickedAt = runtime.nanoTime() - MOST_REST_NANOS;
    this.budget = budget;
    this.endpoints = endpoints;
    this.dialers = dialers;
  }

  public Switches switches() {
    return switches;
  }

  /** Counts a client into a pool, which is made if need be. Null if there are too many pools. */
  public @Nullable Pool enter(Database database, String user) {
    Pool.Key key = new Pool.Key(database.name(), user);
    while (true) {
      if (pools.size() >= MOST_POOLS && !pools.containsKey(key)) {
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
            Rules.of(now, requireNonNullElse(now.database(key.database()), database), key.user()),
            this);

    pool.scheduler.tell(scheduler -> adopt(pool));
    return pool;
  }

  private void adopt(Pool pool) {
    ConnectionLimit database = limitOf(byDatabase, pool.key().database());
    if (database.members.isEmpty() && pool.rules().database().automatic()) {
      LOG.info("registered new auto-database: {}", pool.key().database());
    }
    database.members.add(pool.scheduler);
    limitOf(byUser, pool.key().user()).members.add(pool.scheduler);
    refresh(pool);
  }

  /** The pools, in order of database and user. */
  public List<Pool> all() {
    return pools.values().stream().sorted(Comparator.comparing(Pool::key)).toList();
  }

  /** The pools of one database, or all of them for null. */
  public List<Pool> of(@Nullable String database) {
    return all().stream()
        .filter(pool -> database == null || pool.key().database().equals(database))
        .toList();
  }

  /** What each database has counted, in its present pools and in those that are gone. */
  public Map<String, Totals> totals() {
    Map<String, Totals> totals = new TreeMap<>(pastTotals);
    pools
        .values()
        .forEach(pool -> totals.merge(pool.key().database(), pool.totals(), Totals::plus));
    return totals;
  }

  public void configure(Config next) {
    config = next;
    pools.values().forEach(this::refresh);
    tick();
  }

  private void refresh(Pool pool) {
    Database database = config.database(pool.key().database());
    Rules old = pool.rules();
    if (database == null) {
      pool.scheduler.refuseAll(CloseReason.DATABASE_REMOVED.closure());
      return;
    }
    pool.rules(Rules.of(config, database, pool.key().user()));
    if (old.sameLogin(pool.rules())) {
      pool.scheduler.clearFailures();
    } else {
      pool.scheduler.renew();
    }
  }

  /** Closes a database's connections as they are released; null is every database. */
  public void reconnect(@Nullable String database) {
    of(database).forEach(pool -> pool.scheduler.renew());
  }

  /** To be called ten times a second. */
  public void tickIfRested() {
    if (now() - tickedAt >= Math.min(MOST_REST_NANOS, pools.size() * REST_NANOS_PER_POOL)) {
      tick();
    }
  }

  /** Plans every pool, as is needed after any change of settings. */
  public void tick() {
    long now = now();
    tickedAt = now;
    Map<Address, Terms> terms =
        BudgetTerms.of(config, database -> endpoints.resolve(config, database), this::isPaused);
    budget.limit(terms);
    endpoints.refresh(
        config,
        this::isPaused,
        terms.entrySet().stream()
            .filter(server -> server.getValue().fenced() && !server.getValue().paused())
            .map(Map.Entry::getKey)
            .toList());
    for (Database database : config.databases()) {
      String user = database.forcedUser();
      if (user != null
          && !database.automatic()
          && config.get(Settings.MIN_POOL_SIZE, database) > 0) {
        Optional.ofNullable(enter(database, user)).ifPresent(Pool::leave);
      }
    }
    List<Scheduler> schedulers = new ArrayList<>();
    pools.values().forEach(pool -> schedulers.add(pool.scheduler));
    plan(schedulers, now);
    endpoints.track(config, pools.values(), now);
    schedulers.stream()
        .filter(scheduler -> isExpired(scheduler, now) && scheduler.pool().drop())
        .forEach(this::forget);
  }

  private boolean isExpired(Scheduler scheduler, long now) {
    Pool pool = scheduler.pool();
    long timeout = config.get(Settings.AUTODB_IDLE_TIMEOUT).toNanos();
    if (isGone(pool) || (pools.size() > MOST_POOLS / 2 && pool.failure != null)) {
      return scheduler.unusedFor(now) >= 0;
    }
    long unused = pool.rules().database().automatic() ? scheduler.unusedFor(now) : -1;
    // A name that never led anywhere is most likely a mistake, or one of a flood.
    return (timeout > 0 && unused > timeout)
        || (unused > NEVER_CONNECTED_NANOS
            && pool.failure != null
            && pool.totals().get(Stat.SERVER_ASSIGNMENTS) == 0);
  }

  private void forget(Scheduler scheduler) {
    Pool.Key key = scheduler.pool().key();
    pools.remove(key, scheduler.pool());
    scheduler.close();
    limitOf(byDatabase, key.database()).members.remove(scheduler);
    limitOf(byUser, key.user()).members.remove(scheduler);
    byUser.values().removeIf(limit -> limit.members.isEmpty());
    if (limitOf(byDatabase, key.database()).members.isEmpty()) {
      byDatabase.remove(key.database());
      pastTotals.remove(key.database());
    } else {
      pastTotals.merge(key.database(), scheduler.pool().totals(), Totals::plus);
    }
  }

  /** Has the budget reviewed soon, with the pools that have news. Any thread may call it. */
  public void wake() {
    if (planning.compareAndSet(false, true)) {
      control()
          .execute(
              () -> {
                planning.set(false);
                List<Scheduler> schedulers = new ArrayList<>();
                for (Scheduler next = due.poll(); next != null; next = due.poll()) {
                  schedulers.add(next);
                }
                plan(schedulers, now());
              });
    }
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

  /** How many more connections the pool's database and user may have on this node. */
  int room(Pool pool) {
    return Math.min(databaseRoom(pool), userRoom(pool));
  }

  /** The most connections that the limits on its database and its user allow a pool. */
  int mostConnections(Pool pool) {
    return IntStream.of(
            config.get(Settings.MAX_DB_CONNECTIONS, pool.rules().database()),
            config.get(Settings.MAX_USER_CONNECTIONS, pool.key().user()))
        .filter(limit -> limit > 0)
        .reduce(pool.rules().size(), Math::min);
  }

  private int databaseRoom(Pool pool) {
    return room(
        config.get(Settings.MAX_DB_CONNECTIONS, pool.rules().database()),
        limitOf(byDatabase, pool.key().database()));
  }

  private int userRoom(Pool pool) {
    return room(
        config.get(Settings.MAX_USER_CONNECTIONS, pool.key().user()),
        limitOf(byUser, pool.key().user()));
  }

  /** Without a limit the room is large, and still safe to add to. */
  private static int room(int most, ConnectionLimit limit) {
    return most == 0
        ? Integer.MAX_VALUE / 2
        : Math.min(Integer.MAX_VALUE / 2, most - limit.used);
  }

  void evictFor(Pool pool, long now) {
    (databaseRoom(pool) <= 0
            ? limitOf(byDatabase, pool.key().database())
            : limitOf(byUser, pool.key().user()))
        .evictFor(pool.scheduler, now);
  }

  /**
   * Counts a connection in or out. A slot that frees up goes to the client who has waited longest.
   */
  void count(Pool pool, int change) {
    boolean wasFull = room(pool) <= 0;
    List<ConnectionLimit> limits =
        List.of(limitOf(byDatabase, pool.key().database()), limitOf(byUser, pool.key().user()));
    limits.forEach(limit -> limit.used += change);
    if (change < 0 && wasFull) {
      long now = now();
      Map<Scheduler, Long> waits = new HashMap<>();
      limits.forEach(
          limit ->
              limit.members.forEach(member -> waits.put(member, member.pool().longestWait(now))));
      waits.entrySet().stream()
          .filter(entry -> entry.getValue() > 0)
          .sorted(Map.Entry.<Scheduler, Long>comparingByValue().reversed())
          .forEach(
              entry -> {
                if (room(entry.getKey().pool()) > 0) {
                  plan(List.of(entry.getKey()), now);
                }
              });
    }
  }

  private static ConnectionLimit limitOf(Map<String, ConnectionLimit> limits, String name) {
    return limits.computeIfAbsent(name, absent -> new ConnectionLimit());
  }

  boolean isUnknownHost(String host) {
    return endpoints.isUnknown(host);
  }

  Selection select(Database database) {
    return endpoints.select(config, database);
  }

  public List<Endpoints.Row> endpoints() {
    return endpoints.rows(config, all());
  }

  boolean isPaused(String database) {
    return switches.allPaused() || switches.isPaused(database);
  }

  boolean isGone(Pool pool) {
    return config.database(pool.key().database()) == null;
  }

  Dialer dialerFor(Pool.Key key) {
    return dialers.apply(key);
  }

  Budget budget() {
    return budget;
  }

  Executor control() {
    return runtime.control();
  }

  List<Loop> loops() {
    return runtime.loops();
  }

  long now() {
    return runtime.nanoTime();
  }

  long epochMillis() {
    return runtime.epochMillis();
  }
}
