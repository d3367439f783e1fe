package io.pgfleet.pool;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.FreshnessProbe;
import io.pgfleet.endpoint.ReplayPosition;
import io.pgfleet.endpoint.ReplicaSet;
import io.pgfleet.endpoint.Standby;
import io.pgfleet.endpoint.UsableAddresses;
import io.pgfleet.stats.ReadEvent;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A pool's companions, one for each standby that it may read from. Each is a pool in its own right,
 * with that server's budget and limits, but has no clients and is listed in no table. For the
 * control loop.
 */
final class StandbyPools {
  final Map<Address, Pool> pools = new LinkedHashMap<>(0);
  private final Pool primary;

  StandbyPools(Pool primary) {
    this.primary = primary;
  }

  /** Works out which standbys serve now; {@code create} makes the pool for one that has none. */
  void follow(@Nullable ReplicaSet set, UsableAddresses selection, Function<Address, Pool> create) {
    PoolSettings poolSettings = primary.settings();
    boolean wanted =
        poolSettings.mode() != PoolMode.SESSION
            && poolSettings.config().readsFromStandbys(poolSettings.database());
    FreshnessProbe probe = set == null ? null : set.probe();
    List<StandbyRoutes.Destination> routes = new ArrayList<>();
    if (wanted
        && set != null
        && probe != null
        && List.of(probe.primary).equals(selection.usable())) {
      for (Standby standby : set.standbys()) {
        ReplayPosition position = probe.positionOf(standby);
        if (position != null
            && !standby.isBehind(
                poolSettings.config().get(Settings.MAX_STANDBY_LAG, poolSettings.database()))) {
          routes.add(
              new StandbyRoutes.Destination(
                  pools.computeIfAbsent(standby.address, create), position));
        }
      }
    }
    primary.routes =
        !wanted
            ? null
            : routes.isEmpty() ? StandbyRoutes.NONE : new StandbyRoutes(probe, List.copyOf(routes));
  }

  /**
   * For a standby's pool: its one address while it serves. After that its reads are taken back at
   * once.
   */
  static UsableAddresses selection(Pool primary, Pool standby, Address address) {
    StandbyRoutes present = primary.routes;
    return !primary.isDropped()
            && present != null
            && present.routes().stream().anyMatch(route -> route.pool().equals(standby))
        ? new UsableAddresses(List.of(address), Set.of(), false)
        : new UsableAddresses(List.of(), Set.of(), true);
  }

  static StandbyReport report(
      Config config,
      Database database,
      Address address,
      @Nullable ReplicaSet set,
      List<Pool> primaries) {
    Standby standby = set == null ? null : set.standby(address);
    List<Pool> own =
        primaries.stream()
            .map(pool -> pool.standbys.pools.get(address))
            .filter(Objects::nonNull)
            .toList();
    return new StandbyReport(
        standby == null ? null : standby.lag(),
        own.stream().mapToLong(pool -> pool.servedReads.sum()).sum(),
        primaries.stream().mapToLong(pool -> pool.reads().of(ReadEvent.PLAIN)).sum(),
        set == null ? null : objection(config, database, address, set, own));
  }

  private static @Nullable String objection(
      Config config, Database database, Address address, ReplicaSet set, List<Pool> own) {
    Standby standby = set.standby(address);
    if (standby != null && standby.isBehind(config.get(Settings.MAX_STANDBY_LAG, database))) {
      return standby.lag() == null
          ? requireNonNullElse(standby.refusal(), "its lag is not known")
          : "it is past max_standby_lag";
    } else if (!config.readsFromStandbys(database)) {
      return null;
    }
    FreshnessProbe probe = set.probe();
    ReplayPosition position = probe == null ? null : probe.positionOf(standby);
    if (probe == null || position == null) {
      return set.objection(address);
    } else if (probe.failure() != null) {
      return "the primary does not say how far it is: " + probe.failure();
    }
    return own.stream()
        .map(pool -> pool.failure)
        .filter(Objects::nonNull)
        .map(failure -> failure.report().message())
        .findFirst()
        .orElse(position.objection());
  }
}
