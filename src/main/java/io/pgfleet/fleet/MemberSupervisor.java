package io.pgfleet.fleet;

import io.netty.util.concurrent.DefaultThreadFactory;
import io.pgfleet.common.Causes;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Starts the bus, keeps one Hazelcast member running, and replaces a member that ends. It has a
 * thread of its own.
 */
final class MemberSupervisor {
  private static final Logger LOG = LoggerFactory.getLogger(MemberSupervisor.class);
  private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(200);
  private static final long RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

  private final ClusterSettings joining;
  private final int tag;
  private final Cluster.Inbox inbox;
  private final Consumer<@Nullable Cluster> changed;
  private volatile Set<String> known = Set.of();
  private volatile @Nullable Bus bus;
  private volatile @Nullable Cluster running;
  private volatile boolean replaceDue;
  private volatile boolean stopped;

  /**
   * The only member that the next join asks, so that the node cannot end up on the side of a split
   * that it left.
   */
  private volatile @Nullable String target;

  private String lastFailure = "";

  /** The consumer receives each cluster that starts, and null when that cluster ends. */
  MemberSupervisor(
      ClusterSettings joining, int tag, Cluster.Inbox inbox, Consumer<@Nullable Cluster> changed) {
    this.joining = joining;
    this.tag = tag;
    this.inbox = inbox;
    this.changed = changed;
  }

  void start() {
    new DefaultThreadFactory("fleet-member", true).newThread(this::run).start();
  }

  /** Returns the bus, or null until it listens. */
  @Nullable Bus bus() {
    return bus;
  }

  /** Starts no further member. */
  void stop() {
    stopped = true;
  }

  /** Names the addresses at which other nodes may be. */
  void lookAt(Set<String> addresses) {
    known = addresses;
  }

  /**
   * Ends the present member. The next one joins the member at the address, or any that answers if
   * the address is null.
   */
  void replace(@Nullable String address) {
    target = address;
    replaceDue = true;
  }

  private void run() {
    ClusterCertificate identity = joining.identity();
    MemberProbe probe = new MemberProbe(identity);
    for (int life = 1; !stopped; life++) {
      try {
        if (bus == null) {
          bus = new Bus(joining, identity, tag, inbox::request);
        }
        live(life, identity, probe);
      } catch (Exception e) {
        String why = Causes.root(e);
        if (!why.equals(lastFailure)) {
          LOG.warn("cannot join the cluster, and will keep trying: {}", why);
        }
        lastFailure = why;
        LockSupport.parkNanos(RETRY_NANOS);
      }
    }
  }

  private void live(int number, ClusterCertificate identity, MemberProbe probe)
      throws InterruptedException, ExecutionException, TimeoutException {
    MemberLife life =
        new MemberLife(
            MemberConfig.of(number, joining, new Discovery(() -> candidates(probe))), identity);
    try {
      watch(life.join(tag, inbox));
    } finally {
      if (!stopped) {
        life.end();
      }
    }
  }

  private void watch(Cluster cluster) {
    lastFailure = "";
    replaceDue = false;
    running = cluster;
    changed.accept(cluster);
    while (cluster.isRunning() && !replaceDue && !stopped) {
      LockSupport.parkNanos(POLL_NANOS);
    }
    if (!replaceDue && !stopped) {
      LOG.warn("the cluster member has stopped; starting another");
    }
    running = null;
    changed.accept(null);
  }

  /**
   * Returns the addresses that answer and are not yet members. Hazelcast asks at each join and
   * merge.
   */
  private List<InetSocketAddress> candidates(MemberProbe probe) {
    String chosen = target;
    Cluster cluster = running;
    if (chosen != null && cluster == null) {
      target = null;
      return List.of(Seeds.socket(chosen));
    }
    Set<String> members = cluster == null ? Set.of() : cluster.memberAddresses();
    return probe.answering(
        known.stream().filter(address -> !members.contains(address)).map(Seeds::socket).toList());
  }
}
