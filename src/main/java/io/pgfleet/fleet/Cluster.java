package io.pgfleet.fleet;

import static java.util.Objects.requireNonNull;

import com.hazelcast.cluster.MembershipAdapter;
import com.hazelcast.cluster.MembershipEvent;
import com.hazelcast.core.Hazelcast;
import com.hazelcast.core.HazelcastInstance;
import com.hazelcast.map.IMap;
import com.hazelcast.map.listener.EntryAddedListener;
import com.hazelcast.map.listener.EntryUpdatedListener;
import com.hazelcast.partition.PartitionService;
import io.netty.util.NetUtil;
import io.pgfleet.config.internal.Causes;
import io.pgfleet.stats.internal.VertxMeters;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import io.vertx.core.eventbus.DeliveryOptions;
import io.vertx.core.eventbus.EventBusOptions;
import io.vertx.core.file.FileSystemOptions;
import io.vertx.core.http.ClientAuth;
import io.vertx.core.net.JdkSSLEngineOptions;
import io.vertx.spi.cluster.hazelcast.HazelcastClusterManager;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A running Hazelcast member and the clustered Vert.x on it. Its futures complete on their threads.
 */
final class Cluster {
  private static final Logger LOG = LoggerFactory.getLogger(Cluster.class);
  private static final int MOST_QUEUED_READS = 64;

  /** Takes what comes from other nodes, on any thread. */
  interface Inbox {
    void notice(String text);

    void gone(String address);

    CompletionStage<String> request(String text);
  }

  private final HazelcastInstance member;
  private final Vertx vertx;
  private final int tag;
  private final IMap<String, String> notices;
  private final AtomicReference<@Nullable String> unposted = new AtomicReference<>();

  /** The map blocks while a member is frozen, so reading has a thread and posting another. */
  private final Executor reader = thread("fleet-read");

  private final Executor poster = thread("fleet-post");

  private volatile String key = "";

  /** Blocks until the member has joined the others or given up on them. */
  Cluster(
      String name,
      InetSocketAddress listen,
      Seeds seeds,
      @Nullable Identity identity,
      int tag,
      Inbox inbox) {
    this.tag = tag;
    com.hazelcast.config.Config config = MemberConfig.of(name, listen, seeds);
    member =
        identity == null
            ? Hazelcast.newHazelcastInstance(config)
            : SecureMember.start(config, identity);
    try {
      vertx =
          VertxMeters.forCluster(options(listen, identity))
              .withClusterManager(new HazelcastClusterManager(member))
              .buildClustered()
              .await();
      // The bus fails a write twice when a connection is cut. The request times out all the same.
      vertx.exceptionHandler(failure -> LOG.debug("the event bus failed: {}", Causes.of(failure)));
      vertx
          .eventBus()
          .<String>consumer(
              address(tag), message -> inbox.request(message.body()).thenAccept(message::reply))
          .completion()
          .await();
      notices = member.getMap(MemberConfig.NOTICES);
      listen(inbox);
    } catch (Exception e) {
      member.getLifecycleService().terminate();
      throw new IllegalStateException(e);
    }
  }

  private static Executor thread(String name) {
    return new ThreadPoolExecutor(
        1,
        1,
        0,
        TimeUnit.SECONDS,
        new ArrayBlockingQueue<>(MOST_QUEUED_READS),
        new io.netty.util.concurrent.DefaultThreadFactory(name, true));
  }

  private static VertxOptions options(InetSocketAddress listen, @Nullable Identity identity) {
    EventBusOptions bus =
        new EventBusOptions()
            .setHost(NetUtil.toAddressString(listen.getAddress()))
            .setPort(listen.getPort() + 1)
            .setConnectTimeout(2000)
            .setClusterPingInterval(2000)
            .setClusterPingReplyInterval(3000);
    if (identity != null) {
      bus.setSsl(true)
          .setTrustAll(false)
          .setClientAuth(ClientAuth.REQUIRED)
          .setSslEngineOptions(new JdkSSLEngineOptions())
          .setEnabledSecureTransportProtocols(Set.of(Identity.PROTOCOL))
          .setKeyCertOptions(identity.store())
          .setTrustOptions(identity.store());
    }
    return new VertxOptions()
        .setEventLoopPoolSize(1)
        .setWorkerPoolSize(4)
        .setInternalBlockingPoolSize(4)
        .setBlockedThreadCheckInterval(60_000)
        // Otherwise each start leaves a folder in /tmp.
        .setFileSystemOptions(
            new FileSystemOptions()
                .setClassPathResolvingEnabled(false)
                .setFileCachingEnabled(false))
        .setEventBusOptions(bus);
  }

  private void listen(Inbox inbox) {
    notices.addEntryListener(
        (EntryAddedListener<String, String>) event -> inbox.notice(event.getValue()), true);
    notices.addEntryListener(
        (EntryUpdatedListener<String, String>) event -> inbox.notice(event.getValue()), true);
    member
        .getCluster()
        .addMembershipListener(
            new MembershipAdapter() {
              @Override
              public void memberRemoved(MembershipEvent event) {
                inbox.gone(Seeds.text(event.getMember().getSocketAddress()));
              }
            });
  }

  private static String address(int tag) {
    return "pgfleet." + tag;
  }

  /** Posts without waiting. Of the notices that pile up meanwhile, only the last is written. */
  void post(String notice) {
    if (unposted.getAndSet(notice) == null) {
      poster.execute(
          () -> {
            try {
              write(requireNonNull(unposted.getAndSet(null)));
            } catch (RuntimeException e) {
              LOG.debug("a notice was not posted: {}", Causes.of(e));
            }
          });
    }
  }

  /** Gives every notice in the map, as it stands once ours is there. */
  CompletableFuture<List<String>> postThenRead(String notice) {
    return CompletableFuture.completedFuture(notice)
        .thenAcceptAsync(this::write, poster)
        .thenApplyAsync(written -> List.copyOf(notices.values()), reader);
  }

  /** Writes under a key that this member owns, so that a frozen one cannot hold the write up. */
  private void write(String notice) {
    PartitionService partitions = member.getPartitionService();
    Predicate<String> isOurs =
        candidate ->
            member
                .getCluster()
                .getLocalMember()
                .equals(partitions.getPartition(candidate).getOwner());
    if (key.isEmpty() || !isOurs.test(key)) {
      key =
          IntStream.range(0, 2000)
              .mapToObj(salt -> tag + "." + salt)
              .filter(isOurs)
              .findFirst()
              .orElse(tag + ".0");
    }
    notices.set(key, notice);
  }

  CompletionStage<String> request(int node, String text, Duration timeout) {
    return vertx
        .eventBus()
        .<String>request(
            address(node), text, new DeliveryOptions().setSendTimeout(timeout.toMillis()))
        .map(io.vertx.core.eventbus.Message::body)
        .toCompletionStage();
  }

  /** Posts a last notice, and hands this member's partitions to the others. */
  CompletableFuture<Void> leave(String notice) {
    return CompletableFuture.runAsync(
        () -> {
          write(notice);
          member.shutdown();
        },
        poster);
  }
}
