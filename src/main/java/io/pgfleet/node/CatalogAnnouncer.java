package io.pgfleet.node;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.fleet.Fleet;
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

  private final ControlLoop control;
  private final Fleet fleet;
  private final String sender = UUID.randomUUID().toString();

  /** The databases that are being announced, each with whether it has changed again meanwhile. */
  private final Map<String, Boolean> underWay = new HashMap<>();

  CatalogAnnouncer(ControlLoop control, Fleet fleet, CatalogWatches catalogs) {
    this.control = control;
    this.fleet = fleet;
    fleet.answer(
        Topic.CATALOG_CHANGED,
        request -> {
          if (!sender.equals(request.getString("sender"))) {
            catalogs.invalidate(request.getString("database"));
          }
          return Future.succeededFuture(new JsonObject());
        });
  }

  /** Any thread may call it. */
  void changed(String database) {
    control.execute(() -> announce(database));
  }

  private void announce(String database) {
    if (underWay.containsKey(database)) {
      underWay.put(database, true);
      return;
    }
    underWay.put(database, false);
    fleet
        .requests()
        .askAll(
            Topic.CATALOG_CHANGED, JsonObject.of("database", database, "sender", sender), TIMEOUT)
        .onComplete(
            done -> {
              if (Boolean.TRUE.equals(underWay.remove(database))) {
                announce(database);
              }
            });
  }
}
