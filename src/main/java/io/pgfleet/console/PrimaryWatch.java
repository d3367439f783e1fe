package io.pgfleet.console;

import io.pgfleet.config.Database;
import io.pgfleet.endpoint.Health;
import io.pgfleet.endpoint.HealthResult;
import io.pgfleet.pool.Pools;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Follows the writable primaries of some databases through a switchover or a restart, on the
 * control loop.
 */
final class PrimaryWatch {
  private final Pools pools;
  private final Health health;
  private final NodeConfig nodeConfig;
  private final List<String> databases;

  /** The first primary that was seen of each database. */
  private final Map<String, String> before = new HashMap<>();

  private boolean knowsStart;

  PrimaryWatch(Pools pools, Health health, NodeConfig nodeConfig, List<String> databases) {
    this.pools = pools;
    this.health = health;
    this.nodeConfig = nodeConfig;
    this.databases = databases;
  }

  private Stream<Database> entries() {
    return databases.stream().map(nodeConfig.current()::database).filter(Objects::nonNull);
  }

  /** Notes each database's primary, and returns whether the health checks have all answered. */
  boolean noteStart() {
    if (!knowsStart) {
      entries()
          .forEach(
              entry ->
                  primaryOf(entry, 0)
                      .ifPresent(primary -> before.putIfAbsent(entry.name(), primary)));
      knowsStart =
          health.results().values().stream()
              .noneMatch(result -> result.state() == HealthResult.State.UNASKED);
    }
    return knowsStart;
  }

  private Optional<String> primaryOf(Database entry, long afterCheck) {
    return pools.usableAddresses(entry).stream()
        .map(address -> health.primaryIdentity(address, afterCheck))
        .filter(Objects::nonNull)
        .min(Comparator.naturalOrder());
  }

  /** An entry that leads only to standbys does not wait for a primary. */
  private Stream<Database> needingPrimary() {
    return entries()
        .filter(
            entry ->
                before.containsKey(entry.name()) || nodeConfig.current().target(entry).writes());
  }

  boolean isBlind() {
    return needingPrimary().findAny().isEmpty();
  }

  /**
   * Returns the databases that have no writable primary, by the health checks after the one with
   * this number.
   */
  List<String> lackingPrimary(long afterCheck) {
    return needingPrimary()
        .filter(entry -> primaryOf(entry, afterCheck).isEmpty())
        .map(Database::name)
        .toList();
  }

  /** Whether every database has a writable primary, and one of them is not the one that it had. */
  boolean hasChanged() {
    return noteStart()
        && lackingPrimary(0).isEmpty()
        && needingPrimary()
            .anyMatch(
                entry ->
                    !primaryOf(entry, 0).equals(Optional.ofNullable(before.get(entry.name()))));
  }
}
