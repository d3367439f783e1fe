package io.pgfleet.fleet;

import io.netty.util.NetUtil;
import io.pgfleet.common.Causes;
import io.pgfleet.stats.VertxMeters;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import io.vertx.core.eventbus.DeliveryOptions;
import io.vertx.core.eventbus.EventBusOptions;
import io.vertx.core.eventbus.Message;
import io.vertx.core.file.FileSystemOptions;
import io.vertx.core.http.ClientAuth;
import io.vertx.core.net.JdkSSLEngineOptions;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The clustered Vert.x whose event bus carries requests between nodes. It needs no Hazelcast member
 * and lasts as long as the process, so a node that is rejoining can still vote, forward a cancel
 * and say goodbye.
 */
final class Bus {
  private static final Logger LOG = LoggerFactory.getLogger(Bus.class);
  private static final int START_SECONDS = 30;

  private final BusRoutes routes;
  private final Vertx vertx;

  /**
   * Blocks until the bus listens. The handler answers requests, and is called on the bus's thread.
   */
  Bus(
      ClusterSettings joining,
      ClusterCertificate identity,
      int tag,
      Function<String, CompletionStage<String>> handler)
      throws TimeoutException {
    routes = new BusRoutes(joining.address);
    vertx =
        VertxMeters.forCluster(options(joining.listen, identity))
            .withClusterManager(routes)
            .buildClustered()
            .await(START_SECONDS, TimeUnit.SECONDS);
    // The bus fails a write twice when a connection is cut. The request times out all the same.
    vertx.exceptionHandler(failure -> LOG.debug("the event bus failed: {}", Causes.of(failure)));
    for (String address : List.of(busAddress(tag), busAddress(joining.address))) {
      vertx
          .eventBus()
          .<String>consumer(
              address, message -> handler.apply(message.body()).thenAccept(message::reply))
          .completion()
          .await();
    }
  }

  private static VertxOptions options(InetSocketAddress listen, ClusterCertificate identity) {
    EventBusOptions bus =
        new EventBusOptions()
            .setHost(NetUtil.toAddressString(listen.getAddress()))
            .setPort(listen.getPort() + 1)
            .setConnectTimeout(2000)
            .setSslHandshakeTimeout(3)
            .setClusterPingInterval(1000)
            .setClusterPingReplyInterval(3000)
            .setSsl(true)
            .setTrustAll(false)
            .setClientAuth(ClientAuth.REQUIRED)
            .setSslEngineOptions(new JdkSSLEngineOptions())
            .setEnabledSecureTransportProtocols(Set.of(ClusterCertificate.PROTOCOL))
            .setKeyCertOptions(identity.store())
            .setTrustOptions(identity.store());
    return new VertxOptions()
        .setEventLoopPoolSize(1)
        .setWorkerPoolSize(2)
        .setInternalBlockingPoolSize(4)
        .setBlockedThreadCheckInterval(60_000)
        // Otherwise each start leaves a folder in /tmp.
        .setFileSystemOptions(
            new FileSystemOptions()
                .setClassPathResolvingEnabled(false)
                .setFileCachingEnabled(false))
        .setEventBusOptions(bus);
  }

  private static String busAddress(int tag) {
    return "pgfleet." + tag;
  }

  private static String busAddress(String node) {
    return "pgfleet.at." + node;
  }

  /**
   * Sends a request to the process with this tag at a {@code cluster_listen} address. A tag of 0
   * means any process there.
   */
  CompletionStage<String> request(String node, int process, String text, Duration timeout) {
    String address = process == 0 ? busAddress(node) : busAddress(process);
    routes.route(address, node);
    return vertx
        .eventBus()
        .<String>request(address, text, new DeliveryOptions().setSendTimeout(timeout.toMillis()))
        .map(Message::body)
        .toCompletionStage();
  }
}
