package io.pgfleet.fleet;

import com.hazelcast.config.Config;
import com.hazelcast.core.HazelcastInstance;
import com.hazelcast.map.IMap;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.pgfleet.common.Causes;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Starts and ends one member. Each call that waits for other members has a limit and a thread of
 * its own, since some of Hazelcast's never return, not even when their member is ended.
 */
final class MemberLife {
  private static final Logger LOG = LoggerFactory.getLogger(MemberLife.class);
  private static final long STEP_NANOS = TimeUnit.SECONDS.toNanos(5);
  private static final String UNANSWERED = "one of the members does not answer this one";

  private final ExecutorService steps =
      Executors.newCachedThreadPool(new DefaultThreadFactory("fleet-step", true));
  private final CompletableFuture<Boolean> joinBegun = new CompletableFuture<>();

  private final HazelcastMember member;
  private final CompletableFuture<HazelcastInstance> joined;
  private final long began = System.nanoTime();
  private long stepNanos = STEP_NANOS;
  private @Nullable Cluster cluster;

  MemberLife(Config config, ClusterCertificate identity) {

    member = new HazelcastMember(identity, () -> joinBegun.complete(true));
    joined = CompletableFuture.supplyAsync(() -> member.start(config), steps);
  }

  /**
   * Starts the member, and blocks until it has joined the others or found none, and receives their
   * announcements.
   */
  Cluster join(int tag, Cluster.Inbox inbox)
      throws InterruptedException, ExecutionException, TimeoutException {
    CompletableFuture.anyOf(joinBegun, joined).get();
    // A process that is starved of CPU would only make it worse by starting over.
    stepNanos = Math.max(STEP_NANOS, 3 * (System.nanoTime() - began));
    HazelcastInstance instance =
        await(joined, "members answer, but their oldest has not let this one in");
    IMap<String, String> notices =
        await(steps.submit(() -> instance.getMap(MemberConfig.NOTICES)), UNANSWERED);
    Cluster started = new Cluster(instance, notices, tag);
    cluster = started;
    await(steps.submit(() -> started.listen(inbox)), UNANSWERED);
    return started;
  }

  /** Ends the member, and frees its port for the next one. */
  void end() throws InterruptedException {
    try {
      await(steps.submit(member::abort), "it takes too long");
    } catch (ExecutionException | TimeoutException e) {
      // Its sockets are the first to be closed.
      LOG.warn("the last cluster member has not ended cleanly: {}", Causes.root(e));
    }
    // This only has Hazelcast forget it, and waits for an aborted merge to notice.
    joined.thenAcceptAsync(instance -> instance.getLifecycleService().terminate());
    steps.shutdownNow();
    if (cluster != null) {
      cluster.close();
    }
  }

  private <T> T await(Future<T> step, String late)
      throws InterruptedException, ExecutionException, TimeoutException {
    try {
      return step.get(stepNanos, TimeUnit.NANOSECONDS);
    } catch (TimeoutException e) {
      throw new TimeoutException(late);
    }
  }
}
