package io.pgfleet.endpoint;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Target;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Which of a database's addresses may be used now.
 *
 * @param usable the addresses, or null while clients must wait for DNS or for a suitable server
 * @param unfit the healthy addresses that are ruled out, whose connections close at release
 * @param severs whether connections to all but the usable addresses are closed at once
 */
public record UsableAddresses(@Nullable List<Address> usable, Set<String> unfit, boolean severs) {
  /**
   * Chooses as {@code target_session_attrs} says, without old primaries and without the standbys
   * that are too far {@code behind}. {@code resolved} is null during a first lookup.
   */
  public static UsableAddresses of(
      Config config,
      Database database,
      @Nullable List<Address> resolved,
      Function<Address, HealthResult> findings,
      Promotions promotions,
      Predicate<Address> behind) {
    Target target = config.target(database);
    if (target == Target.ANY || resolved == null) {
      List<Address> up =
          resolved == null
              ? List.of()
              : resolved.stream()
                  .filter(address -> findings.apply(address).state() != HealthResult.State.DOWN)
                  .toList();
      return new UsableAddresses(up.isEmpty() ? resolved : up, Set.of(), false);
    }
    Promotions.Choice primaries = promotions.judge(database, resolved);
    List<Address> healthy =
        resolved.stream().filter(address -> findings.apply(address).isHealthy()).toList();
    List<Address> living =
        healthy.stream()
            .filter(address -> !findings.apply(address).standby() || !behind.test(address))
            .filter(address -> !primaries.replaced().contains(address))
            .toList();
    List<Address> fitting =
        living.stream()
            .filter(
                address ->
                    target.fits(
                        findings.apply(address).standby(), findings.apply(address).readOnly()))
            .toList();
    List<Address> allowed = fitting.isEmpty() && target == Target.PREFER_STANDBY ? living : fitting;
    Set<String> unfit =
        healthy.stream()
            .filter(address -> !allowed.contains(address))
            .map(Address::toString)
            .collect(Collectors.toSet());
    // Writes wait until every server has been checked, since any of them may have been promoted.
    if (allowed.isEmpty()
        || (target.writes()
            && (!primaries.settled()
                || resolved.stream()
                    .anyMatch(
                        address ->
                            findings.apply(address).state() == HealthResult.State.UNASKED)))) {
      return new UsableAddresses(null, unfit, false);
    }
    return target.writes()
        ? new UsableAddresses(List.of(first(allowed, database, findings)), unfit, true)
        : new UsableAddresses(allowed, unfit, false);
  }

  /**
   * Picks the same primary on every node, whatever the order of the DNS answer. A server that is
   * known to be on the highest timeline is preferred to a server that withholds its timeline.
   */
  private static Address first(
      List<Address> addresses, Database database, Function<Address, HealthResult> findings) {
    return Collections.min(
        addresses,
        Comparator.<Address, Boolean>comparing(address -> findings.apply(address).timeline() == 0)
            .thenComparingInt(
                address -> database.values().get(Settings.HOST).indexOf(address.host()))
            .thenComparing(Address::fallback)
            .thenComparing(Address::toString));
  }
}
