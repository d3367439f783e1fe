package io.pgfleet.fleet;

import com.hazelcast.cluster.Address;
import com.hazelcast.config.properties.PropertyDefinition;
import com.hazelcast.logging.ILogger;
import com.hazelcast.spi.discovery.AbstractDiscoveryStrategy;
import com.hazelcast.spi.discovery.DiscoveryNode;
import com.hazelcast.spi.discovery.DiscoveryStrategy;
import com.hazelcast.spi.discovery.DiscoveryStrategyFactory;
import com.hazelcast.spi.discovery.SimpleDiscoveryNode;
import io.netty.util.NetUtil;
import io.pgfleet.config.Config;
import io.pgfleet.config.HostPort;
import io.pgfleet.config.Settings;
import io.pgfleet.config.internal.Causes;
import io.pgfleet.endpoint.Resolver;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Where to look for other members. Names are looked up anew for each attempt to join or merge. */
final class Seeds implements DiscoveryStrategyFactory {
  private static final Logger LOG = LoggerFactory.getLogger(Seeds.class);
  private static final int LOOKUP_SECONDS = 3;

  private final List<HostPort> seeds;
  private final Resolver resolver;

  Seeds(Config config, Resolver resolver) {
    this.resolver = resolver;
    seeds = new ArrayList<>(config.get(Settings.CLUSTER_MEMBERS));
    if (!config.get(Settings.CLUSTER_DNS).isEmpty()) {
      seeds.add(
          new HostPort(
              config.get(Settings.CLUSTER_DNS), config.get(Settings.CLUSTER_LISTEN).get(0).port()));
    }
  }

  /** Blocks. A name without an answer gives no address. */
  List<InetSocketAddress> find() {
    return seeds.stream().flatMap(seed -> addresses(seed).stream()).toList();
  }

  List<InetSocketAddress> addresses(HostPort place) {
    InetAddress literal = NetUtil.createInetAddressFromIpAddressString(place.host());
    try {
      List<InetAddress> found =
          literal != null
              ? List.of(literal)
              : resolver.lookUp(place.host()).orTimeout(LOOKUP_SECONDS, TimeUnit.SECONDS).join();
      return found.stream()
          .map(
              ip ->
                  new InetSocketAddress(
                      NetUtil.createInetAddressFromIpAddressString(NetUtil.toAddressString(ip)),
                      place.port()))
          .toList();
    } catch (CompletionException e) {
      LOG.debug("no address for the cluster's {}: {}", place.host(), Causes.root(e));
      return List.of();
    }
  }

  static String text(InetSocketAddress address) {
    return new HostPort(NetUtil.toAddressString(address.getAddress()), address.getPort())
        .toString();
  }

  @Override
  public Class<? extends DiscoveryStrategy> getDiscoveryStrategyType() {
    return AbstractDiscoveryStrategy.class;
  }

  @Override
  @SuppressWarnings("rawtypes") // As Hazelcast declares it.
  public DiscoveryStrategy newDiscoveryStrategy(
      DiscoveryNode local, ILogger logger, Map<String, Comparable> properties) {
    return new AbstractDiscoveryStrategy(logger, properties) {
      @Override
      public Iterable<DiscoveryNode> discoverNodes() {
        return find().stream()
            .<DiscoveryNode>map(
                seed -> new SimpleDiscoveryNode(new Address(seed.getAddress(), seed.getPort())))
            .toList();
      }
    };
  }

  @Override
  public Collection<PropertyDefinition> getConfigurationProperties() {
    return List.of();
  }
}
