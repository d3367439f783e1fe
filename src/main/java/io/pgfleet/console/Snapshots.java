package io.pgfleet.console;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.server.SocketView;
import io.vertx.core.Future;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Takes immutable copies of what the control loop owns, on that loop and in short slices. */
record Snapshots(ControlLoop control, Proxy proxy, Pools pools, Slices slices) {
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

  /** Reads each pool, in no order. */
  <T> Future<List<T>> ofEachPool(Function<Pool, T> read) {
    return slices.map(pools.unordered(), read);
  }

  Future<ServerCounts> serverCounts() {
    return ofEachPool(pool -> Map.entry(pool.key(), pool.slots().size())).map(ServerCounts::new);
  }

  Future<Stream<SocketView>> servers() {
    return slices
        .map(pools.withStandbys(), proxy::servers)
        .map(views -> views.stream().flatMap(List::stream));
  }

  Future<List<SocketView>> clients() {
    return control.when(proxy.clients());
  }
}
