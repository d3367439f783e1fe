package io.pgfleet.proxy;

import static java.util.Objects.requireNonNullElseGet;

import io.pgfleet.pool.Pool;
import io.pgfleet.protocol.ServerProtocol;
import io.pgfleet.proxy.client.Activity;
import io.pgfleet.proxy.client.ClientConnection;
import io.pgfleet.proxy.client.ClientLoop;
import io.pgfleet.proxy.client.ClientUsage;
import io.pgfleet.proxy.client.PooledClient;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.proxy.server.SocketView;
import io.pgfleet.stats.ApplicationKey;
import io.pgfleet.stats.ApplicationTotals;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Who uses one event loop's server connections, and for what. For that loop. */
final class Workload {
  private Workload() {}

  static List<Activity> activity(ClientLoop loop) {
    long now = loop.nanoTime();
    List<Activity> held = new ArrayList<>();
    for (ClientConnection connection : loop.connections) {
      Activity activity =
          connection.phase() instanceof PooledClient client
              ? client.usage.activity(client, now)
              : null;
      if (activity != null) {
        held.add(activity);
      }
    }
    return held;
  }

  /** Any thread may ask, since nothing changes in a connection that is closing. */
  static Activity abandoned(ServerConnection server, long now) {
    Pool.Key pool = server.lane().pool().key();
    ServerProtocol last = server.protocol();
    ApplicationKey application =
        requireNonNullElseGet(
            server.abandonedBy,
            () ->
                new ApplicationKey(
                    pool.database(),
                    pool.user(),
                    SocketView.applicationOf(last.parameters().tracked())));
    long transaction = last.timing().transaction(now);
    return new Activity(
        application,
        0,
        "",
        null,
        server.pid(),
        "abandoned",
        transaction,
        transaction,
        last.timing().query(now),
        last.statement(),
        Set.of());
  }

  /** The totals include the waits and holds that are under way. */
  static List<ApplicationTotals> applications(ClientLoop loop) {
    long now = loop.nanoTime();
    Map<ApplicationKey, ApplicationTotals> rows = loop.applications.snapshot();
    for (ClientConnection connection : loop.connections) {
      if (connection.phase() instanceof PooledClient client) {
        ClientUsage.addPresentUse(
            client, rows.computeIfAbsent(client.usage.application(), ApplicationTotals::new), now);
      }
    }
    return List.copyOf(rows.values());
  }
}
