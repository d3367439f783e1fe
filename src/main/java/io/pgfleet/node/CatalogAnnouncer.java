package io.pgfleet.node;

import io.pgfleet.console.Parts;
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
  private static final String TOPIC = "catalog-changed";
  private static final Duration TIMEOUT = Duration.ofSeconds(1);

  private final Parts parts;

  /** The databases that are being announced, each with whether it has changed again meanwhile. */
  private final Map<String, Boolean> underWay = new HashMap<>();

  private CatalogAnnouncer(Parts parts) {
    this.parts = parts;
  }

  static void connect(Parts parts) {
    CatalogAnnouncer announcer = new CatalogAnnouncer(parts);
    CatalogWatches catalogs = parts.proxy().catalogs();
    String own = UUID.randomUUID().toString();
    parts
        .fleet()
        .answer(
            TOPIC,
            request -> {
              if (!own.equals(request.getString("sender"))) {
                catalogs.invalidate(request.getString("database"));
              }
              return Future.succeededFuture(new JsonObject());
            });
    catalogs.tellPeersBy(
        database -> parts.control().runOnContext(now -> announcer.announce(database, own)));
  }

  private void announce(String database, String sender) {
    if (underWay.containsKey(database)) {
      underWay.put(database, true);
      return;
    }
    underWay.put(database, false);
    parts
        .fleet()
        .requests()
        .askAll(TOPIC, JsonObject.of("database", database, "sender", sender), TIMEOUT)
        .onComplete(
            done -> {
              if (Boolean.TRUE.equals(underWay.remove(database))) {
                announce(database, sender);
              }
            });
  }
}
