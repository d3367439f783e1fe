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
import io.netty.util.concurrent.DefaultThreadFactory;
import io.pgfleet.common.Causes;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A running Hazelcast member and its map of announcements. Its futures complete on its threads. */
final class Cluster {
  private static final Logger LOG = LoggerFactory.getLogger(Cluster.class);
  private static final int MAX_QUEUED_READS = 64;

  /** Takes what comes from other nodes, on any thread. */
  interface Inbox {
    void notice(String text);

    void gone(String address);

    CompletionStage<String> request(String text);
  }

  private final HazelcastInstance member;

  /** Hazelcast's view of the membership, which still answers after the member has ended. */
  private final com.hazelcast.cluster.Cluster membership;

  private final int tag;
  private final String version;
  private final IMap<String, String> notices;
  private final AtomicReference<@Nullable String> unposted = new AtomicReference<>();

  /** The map blocks while a member is frozen, so reading has a thread and posting another. */
  private final ExecutorService reader = thread("fleet-read");

  private final ExecutorService poster = thread("fleet-post");
  private volatile String key = "";

  Cluster(HazelcastInstance member, IMap<String, String> notices, int tag) {
    this.member = member;
    membership = member.getCluster();
    this.tag = tag;
    version = membership.getLocalMember().getVersion().asVersion().toString();
    this.notices = notices;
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

  /** Subscribes to announcements, and blocks until every other member will send them. */
  void listen(Inbox inbox) {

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

  /** Frees the threads, once the member has ended. */
  void close() {
    poster.shutdownNow();
    reader.shutdownNow();
  }
}
