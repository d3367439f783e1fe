package io.pgfleet.pool;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Target;
import io.pgfleet.config.Values;
import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.DnsCache;
import io.pgfleet.endpoint.Health;
import io.pgfleet.endpoint.HealthResult;
import io.pgfleet.endpoint.Promotions;
import io.pgfleet.endpoint.ReplicaSet;
import io.pgfleet.endpoint.ServerHistory;
import io.pgfleet.endpoint.Standby;
import io.pgfleet.endpoint.UsableAddresses;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Where each database's connections go now, and how long they took to get there. For the control
 * loop.
 */
public final class Endpoints {
  /**
   * One address of a database.
   *
   * @param stale its connections that no longer belong there
   * @param convergedMillis from the database's last change until none was stale; null while some
   *     are
   */
  public record Row(
      String database,
      String address,
      HealthResult finding,
      boolean inUse,
      int stale,
      @Nullable Long convergedMillis,
      @Nullable StandbyReport standby) {}

  private static final class Progress {
    String target = "";
    long changedAt;
    @Nullable Long tookMillis = 0L;
  }

  private final DnsCache dns;
  private final Health health;
  private final ServerHistory history;
  private final Promotions promotions;
  private final IdentityHashMap<Values, UsableAddresses> selections = new IdentityHashMap<>();
  private final Map<String, Progress> progress = new HashMap<>();
  private final Set<String> converging = new HashSet<>();

  /**
   * The rows of databases that have no pool. They are cached, since they change only with a refresh
   * and a long list has many.
   */
  private final Map<String, List<Row>> rowsWithoutPools = new HashMap<>();

  public Endpoints(DnsCache dns, Health health, ServerHistory history) {
    this.dns = dns;
    this.health = health;
    this.history = history;
    promotions = new Promotions(health, history);
  }

  /** Every address of a database; null during a first lookup. */
  @Nullable List<Address> resolve(Config config, Database database) {
    return dns.addresses(config, database.values());
  }

  boolean isUnknown(String host) {
    return dns.cached().stream()
        .anyMatch(name -> name.name().equals(host) && name.addresses().isEmpty());
  }

  UsableAddresses select(Config config, Database database) {
    return selections.computeIfAbsent(
        database.values(),
        entry ->
            UsableAddresses.of(
                config,
                database,
                resolve(config, database),
                health::finding,
                promotions,
                address -> isBehind(config, database, address)));
  }

  /** Null unless the database's servers are followed as a primary and its standbys. */
  @Nullable ReplicaSet replicaSet(Config config, Database database) {
    List<Address> servers = resolve(config, database);
    return servers == null ? null : health.replicaSet(servers);
  }

  private boolean isBehind(Config config, Database database, Address address) {
    Duration most = config.get(Settings.MAX_STANDBY_LAG, database);
    ReplicaSet set = most.isZero() ? null : replicaSet(config, database);
    Standby standby = set == null ? null : set.standby(address);
    return !most.isZero() && (standby == null || standby.isBehind(most));
  }

  private void followReplicas(Config config, List<Database> following) {
    Map<List<Address>, ReplicaSet.Requirements> lists = new HashMap<>();
    for (Database database : following) {
      List<Address> servers = resolve(config, database);
      if (servers != null) {
        lists.merge(
            servers,
            new ReplicaSet.Requirements(
                primaryOf(config, database, servers),
                config.readsFromStandbys(database) ? config.get(Settings.STANDBY_WAIT) : null,
                !config.get(Settings.MAX_STANDBY_LAG, database).isZero()),
            ReplicaSet.Requirements::and);
      }
    }
    health.follow(lists, history);
  }

  private @Nullable Address primaryOf(Config config, Database database, List<Address> servers) {
    List<Address> candidates =
        config.target(database).writes() ? select(config, database).usable() : servers;
    return requireNonNullElse(candidates, List.<Address>of()).stream()
        .filter(
            address ->
                health.finding(address).state() == HealthResult.State.UP
                    && !health.finding(address).standby())
        .max(Comparator.comparingLong(address -> health.finding(address).timeline()))
        .orElse(null);
  }

  /** Starts the lookups and checks that are due, also for the servers that have a fence. */
  void refresh(
      Config config,
      Predicate<String> paused,
      Predicate<String> inTimedPause,
      Collection<Address> fenced) {
    selections.clear();
    rowsWithoutPools.clear();
    dns.refresh(config);
    List<Database> following =
        config.databases().stream()
            .filter(
                database -> config.target(database) != Target.ANY && !paused.test(database.name()))
            .toList();
    List<Database> switching =
        config.databases().stream()
            .filter(
                database -> inTimedPause.test(database.name()) && !config.healthUser().isEmpty())
            .toList();
    List<Address> watched = new ArrayList<>(fenced);
    Stream.concat(following.stream(), switching.stream())
        .forEach(
            database -> watched.addAll(requireNonNullElse(resolve(config, database), List.of())));
    health.watch(
        watched,
        config.get(Settings.HEALTH_CHECK_INTERVAL),
        !switching.isEmpty()
            || following.stream().anyMatch(database -> select(config, database).usable() == null));
    followReplicas(config, following);
  }

  /** Notes which of these pools' databases have a new endpoint. */
  void track(Config config, Collection<Pool> pools, long now) {
    for (Pool pool : pools) {
      Database database = pool.settings().database();
      List<Address> usable = select(config, database).usable();
      Progress state = progress.computeIfAbsent(pool.key().database(), absent -> new Progress());
      String target =
          usable == null
              ? state.target
              : database.serverName() + usable.stream().map(Address::toString).sorted().toList();
      if (!state.target.equals(target) && !state.target.isEmpty()) {
        state.changedAt = now;
        state.tookMillis = null;
        converging.add(pool.key().database());
      }
      state.target = target;
    }
  }

  /** Notes which databases have finished moving to their new endpoint. */
  void noteConverged(long now, Function<String, List<Pool>> poolsOf) {
    for (String name : List.copyOf(converging)) {
      Progress state = progress.get(name);
      if (state != null
          && poolsOf.apply(name).stream()
              .flatMap(pool -> pool.slots().stream())
              .noneMatch(Endpoints::isStale)) {
        state.tookMillis = TimeUnit.NANOSECONDS.toMillis(now - state.changedAt);
        converging.remove(name);
      }
    }
  }

  /** Forgets a database whose last pool is gone. */
  void forget(String database) {
    progress.remove(database);
    converging.remove(database);
  }

  private static boolean isStale(Slot slot) {
    return slot.dueCloseCause() != null;
  }

  /** Describes the servers of each database that has a watched one. */
  List<DatabaseServers> servers(Config config) {
    List<DatabaseServers> all = new ArrayList<>();
    boolean anyDown =
        health.results().values().stream()
            .anyMatch(each -> each.state() == HealthResult.State.DOWN);
    for (Database database : config.databases()) {
      List<Address> addresses =
          anyDown || config.target(database) != Target.ANY ? resolve(config, database) : null;
      if (addresses != null) {
        List<Address> usable = select(config, database).usable();
        all.add(
            new DatabaseServers(
                database.name(),
                config.target(database),
                addresses.stream().map(address -> server(config, database, address)).toList(),
                usable == null
                    && addresses.stream()
                        .noneMatch(
                            address ->
                                health.finding(address).state() == HealthResult.State.UNASKED),
                usable == null ? List.of() : usable.stream().map(Address::toString).toList()));
      }
    }
    return all;
  }

  private DatabaseServers.Server server(Config config, Database database, Address address) {
    HealthResult finding = health.finding(address);
    boolean reads = config.readsFromStandbys(database);
    Target target = config.target(database);
    ReplicaSet set =
        reads || (target != Target.ANY && !target.writes()) ? replicaSet(config, database) : null;
    Standby standby = set == null ? null : set.standby(address);
    String objection = null;
    if (standby != null && standby.isBehind(config.get(Settings.MAX_STANDBY_LAG, database))) {
      objection = standby.lag() == null ? "its lag is not known" : "it is past max_standby_lag";
    } else if (set != null && standby != null && reads && set.probe() != null) {
      objection = set.objection(address);
    }
    return new DatabaseServers.Server(
        address.toString(),
        finding,
        isRival(config, database, address),
        standby == null ? null : standby.lag(),
        objection);
  }

  private boolean isRival(Config config, Database database, Address address) {
    HealthResult finding = health.finding(address);
    if (!config.target(database).writes()
        || finding.state() != HealthResult.State.UP
        || finding.readOnly()) {
      return false;
    }
    UsableAddresses selection = select(config, database);
    return selection.usable() != null
        && !selection.usable().contains(address)
        && (selection.unfit().contains(address.toString())
            || health.areDifferentServers(address, selection.usable().get(0)));
  }

  List<Row> rows(Config config, String name, List<Pool> pools) {
    List<Row> known = pools.isEmpty() ? rowsWithoutPools.get(name) : null;
    if (known != null) {
      return known;
    }
    Database database = config.database(name);
    if (database == null) {
      return List.of();
    }
    List<Row> rows = rows(config, database, pools);
    if (pools.isEmpty()
        && !database.automatic()
        && rows.stream().allMatch(row -> row.standby == null)) {
      rowsWithoutPools.put(name, rows);
    }
    return rows;
  }

  private List<Row> rows(Config config, Database database, List<Pool> pools) {
    String name = database.name();
    List<Slot> slots =
        pools.stream().flatMap(Pool::withStandbys).flatMap(pool -> pool.slots().stream()).toList();
    Map<String, Address> addresses = new TreeMap<>();
    Stream.concat(
            requireNonNullElse(resolve(config, database), List.<Address>of()).stream(),
            slots.stream().map(Slot::address))
        .forEach(address -> addresses.putIfAbsent(address.toString(), address));
    List<Address> usable = requireNonNullElse(select(config, database).usable(), List.of());
    List<Row> rows = new ArrayList<>(addresses.size());
    Long tookMillis = progress.getOrDefault(name, new Progress()).tookMillis;
    for (Address address : addresses.values()) {
      String text = address.toString();
      HealthResult finding = health.finding(address);
      long stale =
          slots.stream()
              .filter(slot -> isStale(slot) && slot.address().toString().equals(text))
              .count();
      StandbyReport standby =
          finding.standby()
              ? StandbyPools.report(config, database, address, replicaSet(config, database), pools)
              : null;
      rows.add(
          new Row(name, text, finding, usable.contains(address), (int) stale, tookMillis, standby));
    }
    return List.copyOf(rows);
  }
}
