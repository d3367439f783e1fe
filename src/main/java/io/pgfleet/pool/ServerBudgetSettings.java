package io.pgfleet.pool;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.pgfleet.budget.BudgetSettings;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.config.ValueType;
import io.pgfleet.endpoint.Address;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Works out each server's budget from the databases that lead to it. */
final class ServerBudgetSettings {
  private ServerBudgetSettings() {}

  static Map<Address, BudgetSettings> of(
      Config config,
      Function<Database, @Nullable List<Address>> addresses,
      Predicate<String> paused) {
    List<Database> databases = config.databases();
    if (databases.stream()
        .allMatch(database -> config.get(Settings.CONNECTION_BUDGET, database) == 0)) {
      return Map.of();
    }
    Map<String, Address> servers = new HashMap<>();
    Map<String, List<Database>> served = new HashMap<>();
    for (Database database : databases) {
      for (Address address : requireNonNullElse(addresses.apply(database), List.<Address>of())) {
        servers.putIfAbsent(address.toString(), address);
        served.computeIfAbsent(address.toString(), key -> new ArrayList<>()).add(database);
      }
    }
    Map<Address, BudgetSettings> settings = new HashMap<>();
    served.forEach(
        (key, on) -> settings.put(requireNonNull(servers.get(key)), terms(config, on, paused)));
    settings.values().removeIf(each -> !each.limited());
    return settings;
  }

  private static BudgetSettings terms(
      Config config, List<Database> databases, Predicate<String> paused) {
    List<Integer> budgets =
        databases.stream()
            .map(database -> config.get(Settings.CONNECTION_BUDGET, database))
            .toList();
    return new BudgetSettings(
        budgets.stream().filter(budget -> budget > 0).min(Integer::compare).orElse(0),
        budgets.contains(ValueType.AUTO),
        config.get(Settings.DIRECT_CONNECTIONS),
        config.get(Settings.BUDGET_FENCE) && !config.healthUser().isEmpty(),
        config.get(Settings.HEALTH_CHECK_INTERVAL),
        databases.stream().allMatch(database -> paused.test(database.name())));
  }
}
