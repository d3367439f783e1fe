package io.pgfleet.fleet;

import com.hazelcast.config.AdvancedNetworkConfig;
import com.hazelcast.config.ClassFilter;
import com.hazelcast.config.Config;
import com.hazelcast.config.DiscoveryStrategyConfig;
import com.hazelcast.config.JavaSerializationFilterConfig;
import com.hazelcast.config.JoinConfig;
import com.hazelcast.config.ServerSocketEndpointConfig;
import com.hazelcast.spi.MemberAddressProvider;
import com.hazelcast.spi.merge.DiscardMergePolicy;
import java.net.InetSocketAddress;

/** Hazelcast's settings, built from nothing so that none of its ways of reaching out is on. */
final class MemberConfig {
  static final String NOTICES = "pgfleet.notices";
  private static final int NOTICE_SECONDS = 10;

  /**
   * The member attribute that holds a node's id on the bus. Release 0.2.0 needs it on every member.
   */
  private static final String NODE_ID = "__vertx.nodeId";

  /** All members must agree on the partition count, so it is part of the fleet's protocol. */
  private static final String PROPERTIES =
      """
      phone.home.enabled=false
      discovery.enabled=true
      socket.bind.any=false
      socket.server.bind.any=false
      socket.client.bind.any=false
      connect.all.wait.seconds=1
      logging.type=slf4j
      logging.details.enabled=false
      shutdownhook.enabled=false
      partition.count=61
      heartbeat.interval.seconds=1
      max.no.heartbeat.seconds=5
      mastership.claim.timeout.seconds=5
      member.list.publish.interval.seconds=5
      wait.seconds.before.join=0
      max.wait.seconds.before.join=0
      max.join.seconds=60
      max.join.merge.target.seconds=3
      merge.first.run.delay.seconds=1
      merge.next.run.delay.seconds=2
      operation.call.timeout.millis=5000
      operation.fail.on.indeterminate.state=true
      operation.thread.count=2
      operation.generic.thread.count=2
      operation.priority.generic.thread.count=1
      operation.response.thread.count=1
      io.thread.count=1
      io.balancer.interval.seconds=0
      event.thread.count=1
      health.monitoring.level=OFF
      slow.operation.detector.enabled=false
      """;

  private MemberConfig() {}

  /**
   * Builds the settings for one member. Each member that a process starts has a new number, since
   * Hazelcast is slow to free a name.
   */
  static Config of(int number, ClusterSettings joining, Discovery discovery) {
    Config config = new Config("pgfleet-" + number).setClusterName(joining.cluster);
    PROPERTIES
        .lines()
        .map(line -> line.split("=", 2))
        .forEach(pair -> config.setProperty("hazelcast." + pair[0], pair[1]));
    config.getMetricsConfig().setEnabled(false);
    config.getMemberAttributeConfig().setAttribute(NODE_ID, joining.address);
    // Each node posts again within a second, so a merge has nothing to carry over.
    config
        .getMapConfig(NOTICES)
        .setBackupCount(0)
        .setTimeToLiveSeconds(NOTICE_SECONDS)
        .getMergePolicyConfig()
        .setPolicy(DiscardMergePolicy.class.getName());

    config
        .getSerializationConfig()
        .setJavaSerializationFilterConfig(onlyFailures())
        .getCompactSerializationConfig()
        .setZeroConfigFilter(
            new JavaSerializationFilterConfig()
                .setDefaultsDisabled(true)
                .setWhitelist(new ClassFilter().addClasses("none")));
    network(config.getAdvancedNetworkConfig().setEnabled(true), joining.listen, discovery);
    return config;
  }

  /** Hazelcast sends its own exceptions in Java's serial form; nothing else may come that way. */
  private static JavaSerializationFilterConfig onlyFailures() {
    ClassFilter failures =
        new ClassFilter() {
          @Override
          public boolean isListed(String name) {
            return super.isListed(name)
                || name.matches("(com\\.hazelcast|java)\\..*(Exception|Error)");
          }
        };
    failures.addClasses(
        "java.lang.Throwable",
        "java.lang.StackTraceElement",
        "[Ljava.lang.StackTraceElement;",
        "java.util.Collections$EmptyList",
        "java.util.Collections$UnmodifiableList",
        "java.util.Collections$UnmodifiableCollection",
        "java.util.ArrayList");
    return new JavaSerializationFilterConfig().setDefaultsDisabled(true).setWhitelist(failures);
  }

  private static void network(
      AdvancedNetworkConfig network, InetSocketAddress listen, Discovery discovery) {
    String ip = listen.getAddress().getHostAddress();
    ServerSocketEndpointConfig endpoint =
        new ServerSocketEndpointConfig()
            .setPort(listen.getPort())
            .setPortAutoIncrement(false)
            .setReuseAddress(true);
    // With an advanced network, the property of this name is ignored, and there is no limit.
    endpoint.setSocketConnectTimeoutSeconds(2);
    endpoint.getInterfaces().setEnabled(true).addInterface(ip);
    network.setMemberEndpointConfig(endpoint);
    network.getMemberAddressProviderConfig().setEnabled(true).setImplementation(new Fixed(listen));
    JoinConfig join = network.getJoin();
    join.getMulticastConfig().setEnabled(false);
    join.getAutoDetectionConfig().setEnabled(false);
    join.getTcpIpConfig().setEnabled(false).setConnectionTimeoutSeconds(1);
    join.getDiscoveryConfig().addDiscoveryStrategyConfig(new DiscoveryStrategyConfig(discovery));
  }

  /** Binds exactly this address, also one of the loopback range that no interface lists. */
  private record Fixed(InetSocketAddress address) implements MemberAddressProvider {
    @Override
    public InetSocketAddress getBindAddress() {
      return address;
    }

    @Override
    public InetSocketAddress getBindAddress(com.hazelcast.instance.EndpointQualifier endpoint) {
      return address;
    }

    @Override
    public InetSocketAddress getPublicAddress() {
      return address;
    }

    @Override
    public InetSocketAddress getPublicAddress(com.hazelcast.instance.EndpointQualifier endpoint) {
      return address;
    }
  }
}
