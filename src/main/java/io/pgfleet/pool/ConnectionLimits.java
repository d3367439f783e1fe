package io.pgfleet.pool;

import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Holds the node's pools to {@code max_db_connections} and {@code max_user_connections}. */
final class ConnectionLimits {
  private final Supplier<Config> config;
  private final Map<String, ConnectionLimit> byDatabase = new HashMap<>();
  private final Map<String, ConnectionLimit> byUser = new HashMap<>();

  ConnectionLimits(Supplier<Config> config) {
    this.config = config;
  }

  void add(Pool pool) {
    ofDatabase(pool).members.add(pool.scheduler);
    ofUser(pool).members.add(pool.scheduler);
  }

  void remove(Pool pool) {
    if (ofDatabase(pool).remove(pool.scheduler)) {
      byDatabase.remove(pool.key().database());
    }
    if (ofUser(pool).remove(pool.scheduler)) {
      byUser.remove(pool.key().user());
    }
  }

  /** The databases that have a pool. */
  Set<String> databases() {
    return byDatabase.keySet();
  }

  boolean hasPools(String database) {
    ConnectionLimit limit = byDatabase.get(database);
    return limit != null && !limit.members.isEmpty();
  }

  List<Pool> poolsOf(String database) {
    ConnectionLimit limit = byDatabase.get(database);
    return limit == null ? List.of() : limit.members.stream().map(Scheduler::pool).toList();
  }

  /** How many more connections the pool's database and user may have on this node. */
  int room(Pool pool) {
    return Math.min(databaseRoom(pool), userRoom(pool));
  }

  void evictFor(Pool pool, long now) {
    (databaseRoom(pool) <= 0 ? ofDatabase(pool) : ofUser(pool)).evictFor(pool.scheduler, now);
  }

  void count(Pool pool, int change) {
    ofDatabase(pool).used += change;
    ofUser(pool).used += change;
  }

  /** Returns the pools that share a limit with this one and have waiters, longest wait first. */
  List<Scheduler> waitingBeside(Pool pool, long now) {
    Map<Scheduler, Long> waits = new HashMap<>();
    Stream.of(ofDatabase(pool), ofUser(pool))
        .flatMap(limit -> limit.members.stream())
        .forEach(member -> waits.put(member, member.pool().longestQueued(now)));
    return waits.entrySet().stream()
        .filter(entry -> entry.getValue() > 0)
        .sorted(Map.Entry.<Scheduler, Long>comparingByValue().reversed())
        .map(Map.Entry::getKey)
        .toList();
  }

  private int databaseRoom(Pool pool) {
    return ofDatabase(pool)
        .room(config.get().get(Settings.MAX_DB_CONNECTIONS, pool.settings().database()));
  }

  private int userRoom(Pool pool) {
    return ofUser(pool).room(config.get().get(Settings.MAX_USER_CONNECTIONS, pool.key().user()));
  }

  private ConnectionLimit ofDatabase(Pool pool) {
    return byDatabase.computeIfAbsent(pool.key().database(), absent -> new ConnectionLimit());
  }

  private ConnectionLimit ofUser(Pool pool) {
    return byUser.computeIfAbsent(pool.key().user(), absent -> new ConnectionLimit());
  }
}
