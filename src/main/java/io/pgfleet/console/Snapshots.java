package io.pgfleet.console;

import io.pgfleet.pool.Pool;
import io.pgfleet.proxy.server.SocketView;
import io.vertx.core.Future;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Takes immutable copies of what the control loop owns, on that loop and in short slices. */
record Snapshots(NodeComponents parts, Slices slices) {
  /** How many server connections each pool has. */
  record ServerCounts(List<Map.Entry<Pool.Key, Integer>> pools) {
    Map<String, Integer> by(Function<Pool.Key, String> name) {
      return pools.stream()
          .collect(
              Collectors.toMap(
                  pool -> name.apply(pool.getKey()), Map.Entry::getValue, Integer::sum));
    }

    int total() {
      return pools.stream().mapToInt(Map.Entry::getValue).sum();
    }
  }

  /** In no order. */
  <T> Future<List<T>> ofEachPool(Function<Pool, T> read) {
    return slices.map(parts.pools().unordered(), read);
  }

  Future<ServerCounts> serverCounts() {
    return ofEachPool(pool -> Map.entry(pool.key(), pool.slots().size())).map(ServerCounts::new);
  }

  Future<Stream<SocketView>> servers() {
    return slices
        .map(parts.pools().withStandbys(), parts.proxy()::servers)
        .map(pools -> pools.stream().flatMap(List::stream));
  }
}
