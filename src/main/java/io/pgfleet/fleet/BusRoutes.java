package io.pgfleet.fleet;

import io.pgfleet.config.HostPort;
import io.vertx.core.Completable;
import io.vertx.core.spi.cluster.NodeInfo;
import io.vertx.core.spi.cluster.RegistrationInfo;
import io.vertx.spi.cluster.hazelcast.HazelcastClusterManager;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Tells the event bus where a node is without reading a map, which a split or a frozen member would
 * block. A node's id on the bus is its {@code cluster_listen}, and the bus has the next port.
 */
final class BusRoutes extends HazelcastClusterManager {

  private static final int MAX_ROUTES = 1000;

  private final String id;
  private final Map<String, String> routes = new ConcurrentHashMap<>();

  BusRoutes(String id) {
    this.id = id;
  }

  /** Joins without the threads that Vert.x would use to follow its subscription maps. */
  @Override
  public void join(Completable<Void> promise) {
    promise.succeed();
  }

  @Override
  public void leave(Completable<Void> promise) {
    promise.succeed();
  }

  @Override
  public boolean isActive() {
    return true;
  }

  @Override
  public String getNodeId() {
    return id;
  }

  /** Records which node consumes a bus address. It must be called before each request. */
  void route(String busAddress, String node) {
    if (routes.size() >= MAX_ROUTES) {
      routes.clear();
    }
    routes.put(busAddress, node);
  }

  @Override
  public void getRegistrations(String address, Completable<List<RegistrationInfo>> promise) {
    String node = routes.get(address);
    promise.succeed(node == null ? List.of() : List.of(new RegistrationInfo(node, 0, false)));
  }

  @Override
  public void getNodeInfo(String node, Completable<NodeInfo> promise) {
    HostPort place = HostPort.parse(node);
    promise.succeed(new NodeInfo(place.host(), place.port() + 1, null));
  }

  @Override
  public void setNodeInfo(NodeInfo info, Completable<Void> promise) {

    promise.succeed();
  }

  @Override
  public void addRegistration(String address, RegistrationInfo info, Completable<Void> promise) {

    promise.succeed();
  }

  @Override
  public void removeRegistration(String address, RegistrationInfo info, Completable<Void> promise) {

    promise.succeed();
  }
}
