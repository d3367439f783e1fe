package io.pgfleet.fleet;

import static java.util.Objects.requireNonNull;

import com.hazelcast.cluster.ClusterState;
import com.hazelcast.cluster.MembershipAdapter;
import com.hazelcast.cluster.MembershipEvent;
import com.hazelcast.core.HazelcastInstance;
import com.hazelcast.map.IMap;
import com.hazelcast.map.listener.EntryAddedListener;
import com.hazelcast.map.listener.EntryUpdatedListener;
import com.hazelcast.partition.PartitionService;
import io.netty.util.NetUtil;
import io.netty.util.concurrent.DefaultThreadFactory;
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
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A running Hazelcast member and the clustered Vert.x on it. Its futures complete on their threads.
 */
final class Cluster {
  private static final Logger LOG = LoggerFactory.getLogger(Cluster.class);
  private static final int MAX_QUEUED_READS = 64;

  private static final int BUS_SECONDS = 30;

  /** Takes what comes from other nodes, on any thread. */
  interface Inbox {
    void notice(String text);

    void gone(String address);

    CompletionStage<String> request(String text);
  }

  private final HazelcastInstance member;

  /** Hazelcast's view of the membership, which still answers after the member has ended. */
  private final com.hazelcast.cluster.Cluster membership;

  private final BusRoutes routes;
  private final Vertx vertx;
  private final int tag;
  private final String version;
  private final IMap<String, String> notices;
  private final AtomicReference<@Nullable String> unposted = new AtomicReference<>();

  /** The map blocks while a member is frozen, so reading has a thread and posting another. */
  private final ExecutorService reader = thread("fleet-read");

  private final ExecutorService poster = thread("fleet-post");
  private volatile String key = "";

  /** Blocks until the event bus listens. */
  Cluster(
      HazelcastInstance member,
      IMap<String, String> notices,
      InetSocketAddress listen,
      ClusterCertificate identity,
      int tag)
      throws TimeoutException {
    this.member = member;
    membership = member.getCluster();
    this.tag = tag;
    version = membership.getLocalMember().getVersion().asVersion().toString();
    this.notices = notices;
    routes = new BusRoutes(member);
    vertx =
        VertxMeters.forCluster(options(listen, identity))
            .withClusterManager(routes)
            .buildClustered()
            .await(BUS_SECONDS, TimeUnit.SECONDS);
    // The bus fails a write twice when a connection is cut. The request times out all the same.
    vertx.exceptionHandler(failure -> LOG.debug("the event bus failed: {}", Causes.of(failure)));
  }

  private static ExecutorService thread(String name) {
    return new ThreadPoolExecutor(
        1,
        1,
        0,
        TimeUnit.SECONDS,
        new ArrayBlockingQueue<>(MAX_QUEUED_READS),
        new DefaultThreadFactory(name, true));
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

  /** Subscribes to announcements, and blocks until every other member will send them. */
  void listen(Inbox inbox) {
    for (String address : List.of(busAddress(tag), busAddress(routes.getNodeId()))) {
      vertx
          .eventBus()
          .<String>consumer(
              address, message -> inbox.request(message.body()).thenAccept(message::reply))
          .completion()
          .await();
    }

    notices.addEntryListener(
        (EntryAddedListener<String, String>) event -> inbox.notice(event.getValue()), true);
    notices.addEntryListener(
        (EntryUpdatedListener<String, String>) event -> inbox.notice(event.getValue()), true);
    membership.addMembershipListener(
        new MembershipAdapter() {
          @Override
          public void memberRemoved(MembershipEvent event) {
            inbox.gone(Seeds.text(event.getMember().getSocketAddress()));
          }
        });
  }

  private static String busAddress(int tag) {
    return "pgfleet." + tag;
  }

  private static String busAddress(String node) {
    return "pgfleet.at." + node;
  }

  /** Posts an announcement without waiting. If several pile up, only the last is written. */
  void post(String announcement) {
    if (unposted.getAndSet(announcement) != null) {
      return;
    }
    try {
      poster.execute(() -> tryToWrite(requireNonNull(unposted.getAndSet(null))));
    } catch (RejectedExecutionException e) {
      unposted.set(null);
    }
  }

  /** Posts this node's announcement, and then returns every announcement in the map. */
  CompletableFuture<List<String>> postThenRead(String announcement) {
    return CompletableFuture.completedFuture(announcement)
        .thenAcceptAsync(this::write, poster)
        .thenApplyAsync(written -> List.copyOf(notices.values()), reader);
  }

  /** The write fails if the member that owns its key dies meanwhile. */
  private void tryToWrite(String announcement) {
    try {
      write(announcement);
    } catch (RuntimeException e) {
      LOG.debug("a notice was not posted: {}", Causes.of(e));
    }
  }

  /** Writes under a key that this member owns, so that a frozen one cannot hold the write up. */
  private void write(String announcement) {
    PartitionService partitions = member.getPartitionService();
    Predicate<String> isOurs =
        candidate ->
            membership.getLocalMember().equals(partitions.getPartition(candidate).getOwner());
    if (key.isEmpty() || !isOurs.test(key)) {
      key =
          IntStream.range(0, 2000)
              .mapToObj(salt -> tag + "." + salt)
              .filter(isOurs)
              .findFirst()
              .orElse(tag + ".0");
    }
    notices.set(key, announcement);
  }

  /**
   * Sends a request to the process with this tag at a {@code cluster_listen} address. A tag of 0
   * means any process there.
   */
  CompletionStage<String> request(String node, int process, String text, Duration timeout) {
    String address = process == 0 ? busAddress(node) : busAddress(process);
    routes.route(address, node);
    // The bus fails no request that is under way when it closes.
    return CompletableFuture.completedFuture(address)
        .thenCompose(
            to ->
                vertx
                    .eventBus()
                    .<String>request(
                        to, text, new DeliveryOptions().setSendTimeout(timeout.toMillis()))
                    .map(Message::body)
                    .toCompletionStage())
        .orTimeout(timeout.toMillis(), TimeUnit.MILLISECONDS);
  }

  boolean isRunning() {
    return member.getLifecycleService().isRunning();
  }

  /**
   * Whether the cluster accepts new members. A merge freezes the cluster, and a failed merge leaves
   * it frozen for good.
   */
  boolean admitsMembers() {
    return membership.getClusterState() == ClusterState.ACTIVE;
  }

  /** Hazelcast's major and minor version. */
  String version() {
    return version;
  }

  Set<String> memberAddresses() {
    return membership.getMembers().stream()
        .map(other -> Seeds.text(other.getSocketAddress()))
        .collect(Collectors.toSet());
  }

  /** Posts a last announcement, and hands this member's partitions to the others. */
  CompletableFuture<Void> leave(String announcement) {
    return CompletableFuture.completedFuture(announcement)
        .thenAcceptAsync(this::tryToWrite, poster)
        .thenRunAsync(member::shutdown, poster);
  }

  /** Frees the threads and the bus's port, once the member has ended. It blocks. */
  void close() throws TimeoutException {
    poster.shutdownNow();
    reader.shutdownNow();
    vertx.close().otherwiseEmpty().await(BUS_SECONDS, TimeUnit.SECONDS);
  }
}
