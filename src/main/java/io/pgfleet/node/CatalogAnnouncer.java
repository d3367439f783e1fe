package io.pgfleet.node;

import io.pgfleet.console.NodeComponents;
import io.pgfleet.fleet.Topic;
import io.pgfleet.proxy.server.CatalogWatches;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;

/**
 * Tells the other nodes when a client's DDL has been committed, so that they check that database's
 * catalog at once. No query waits for it, and a node that misses it checks within a second anyway.
 */
final class CatalogAnnouncer {
  private static final Duration TIMEOUT = Duration.ofSeconds(1);

  private final NodeComponents components;

  /** The databases that are being announced, each with whether it has changed again meanwhile. */
  private final Map<String, Boolean> underWay = new HashMap<>();

  private CatalogAnnouncer(NodeComponents components) {
    this.components = components;
  }

  static void connect(NodeComponents components) {
    CatalogAnnouncer announcer = new CatalogAnnouncer(components);
    CatalogWatches catalogs = components.proxy().catalogs();
    String own = UUID.randomUUID().toString();
    components
        .fleet()
        .answer(
            Topic.CATALOG_CHANGED,
            request -> {
              if (!own.equals(request.getString("sender"))) {
                catalogs.invalidate(request.getString("database"));
              }
              return Future.succeededFuture(new JsonObject());
            });
    catalogs.tellPeersBy(
        database -> components.control().runOnContext(now -> announcer.announce(database, own)));
  }

  private void announce(String database, String sender) {
    if (underWay.containsKey(database)) {
      underWay.put(database, true);
      return;
    }
    underWay.put(database, false);
    components
        .fleet()
        .requests()
        .askAll(
            Topic.CATALOG_CHANGED, JsonObject.of("database", database, "sender", sender), TIMEOUT)
        .onComplete(
            done -> {
              if (Boolean.TRUE.equals(underWay.remove(database))) {
                announce(database, sender);
              }
            });
  }
}
