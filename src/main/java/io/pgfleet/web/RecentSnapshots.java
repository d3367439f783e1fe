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
 * Caches each fleet table briefly, so that many open pages cost little more than one page. This
 * class runs on the HTTP server's loop. Callers share the rows, and must not change them.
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
