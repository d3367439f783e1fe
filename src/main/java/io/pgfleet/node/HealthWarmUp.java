package io.pgfleet.node;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Target;
import io.pgfleet.console.NodeConfig;
import io.pgfleet.endpoint.DnsCache;
import io.pgfleet.endpoint.Health;
import io.pgfleet.pool.Pools;
import io.vertx.core.Future;
import java.util.List;
import java.util.Objects;

/**
 * Opens the health connections that a pushed configuration will need, before any client is held. No
 * pooled connection can open until its server's fence or role is known.
 */
record HealthWarmUp(NodeConfig nodeConfig, Pools pools, DnsCache dns, Health health) {
  private static final int MAX_SERVERS = 100;

  /** Never fails. The result must be run once the push has been committed or aborted. */
  Future<Runnable> open(Config next) {
    Config now = nodeConfig.current();
    // The login is made under the present settings.
    if (next.healthUser().isEmpty()
        || !next.healthUser().equals(now.healthUser())
        || next.get(Settings.SERVER_TLS_SSLMODE) != now.get(Settings.SERVER_TLS_SSLMODE)) {
      return Future.succeededFuture(() -> {});
    }
    List<Future<Runnable>> sessions =
        next.databases().stream()
            .filter(database -> needsHealth(next, database) && !isPaused(database))
            .map(database -> dns.addresses(next, database.values()))
            .filter(Objects::nonNull)
            .flatMap(List::stream)
            .distinct()
            .filter(
                address ->
                    next.serverTlsFor(List.of(address.host()), address.port())
                        == now.serverTlsFor(List.of(address.host()), address.port()))
            .limit(MAX_SERVERS)
            .map(health::warmUp)
            .toList();
    return Future.all(sessions).map(all -> () -> sessions.forEach(each -> each.result().run()));
  }

  private static boolean needsHealth(Config config, Database database) {
    return config.target(database) != Target.ANY
        || (config.get(Settings.BUDGET_FENCE)
            && config.get(Settings.CONNECTION_BUDGET, database) != 0);
  }

  private boolean isPaused(Database database) {
    return pools.flags().allPaused() || pools.flags().isPaused(database.name());
  }
}
