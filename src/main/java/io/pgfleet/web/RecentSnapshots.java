package io.pgfleet.web;

import io.pgfleet.console.TableSnapshot;
import io.pgfleet.console.Tables;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Shares each fleet table for a moment, so that many open pages cost the fleet little more than
 * one. On the HTTP server's loop. Nobody may change the rows.
 */
final class RecentSnapshots {
  private static final long SHARED_MILLIS = 500;

  private final Vertx vertx;
  private final Tables tables;
  private final Map<String, Future<TableSnapshot>> recent = new ConcurrentHashMap<>();

  RecentSnapshots(Vertx vertx, Tables tables) {
    this.vertx = vertx;
    this.tables = tables;
  }

  Future<Map<String, TableSnapshot>> of(List<String> names) {
    return Future.all(names.stream().map(this::shared).toList())
        .map(
            all ->
                IntStream.range(0, names.size())
                    .boxed()
                    .collect(Collectors.toMap(names::get, all::<TableSnapshot>resultAt)));
  }

  private Future<TableSnapshot> shared(String name) {
    Future<TableSnapshot> snapshot = recent.get(name);
    if (snapshot == null) {
      snapshot = tables.fleet(name, false);
      recent.put(name, snapshot);
      snapshot.onComplete(done -> vertx.setTimer(SHARED_MILLIS, timer -> recent.remove(name)));
    }
    return snapshot;
  }
}
