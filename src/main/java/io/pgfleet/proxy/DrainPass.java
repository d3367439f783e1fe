package io.pgfleet.proxy;

import io.pgfleet.pool.CloseCause;
import io.pgfleet.proxy.client.ClientLoop;
import io.pgfleet.proxy.client.PooledClient;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/** One look at every client of a draining node, which sends the longest idle ones away first. */
final class DrainPass {
  /** A connection that has not logged in by then is most likely not going to. */
  private static final long ARRIVAL_NANOS = TimeUnit.SECONDS.toNanos(5);

  /** A client, as its own loop saw it. */
  record Candidate(PooledClient client, long idleNanos) {}

  private static final Comparator<Candidate> LONGEST_IDLE_FIRST =
      Comparator.comparingLong(Candidate::idleNanos).reversed();

  private final long startedAt = System.nanoTime();
  private final CloseCause why;

  private final long patienceNanos;

  DrainPass(CloseCause why, Duration patience) {
    patienceNanos = patience.toNanos();
    this.why = why;
  }

  /** On the loop: goes on with the clients that were chosen before, and gives the others. */
  List<Candidate> survey(ClientLoop loop) {
    long now = loop.nanoTime();
    loop.clients(database -> true).forEach(client -> client.retireAtTest(why));
    Map<Boolean, List<Candidate>> byChosen =
        loop.clients(database -> true).stream()
            .map(client -> new Candidate(client, startedAt - client.idleSince(now)))
            .sorted(LONGEST_IDLE_FIRST)
            .collect(Collectors.partitioningBy(each -> each.client.link.isChosenToClose()));
    retire(byChosen.getOrDefault(true, List.of()));
    return byChosen.getOrDefault(false, List.of());
  }

  /** On any thread: chooses among the clients of all loops, so that {@code kept} remain. */
  void choose(List<Candidate> all, int kept) {
    all.stream()
        .sorted(LONGEST_IDLE_FIRST)
        .limit(Math.max(0, all.size() - kept))
        .collect(Collectors.groupingBy(each -> each.client.connection().loop))
        .forEach((loop, chosen) -> loop.execute(() -> retire(chosen)));
  }

  private void retire(List<Candidate> chosen) {
    chosen.forEach(each -> each.client.retirePatiently(why, patienceNanos, System.nanoTime()));
  }

  /** On the loop: whether a connection that is still to be served is logging in, or cancelling. */
  static boolean hasArrivals(ClientLoop loop) {
    long now = System.nanoTime();
    return loop.loggingIn.stream()
        .anyMatch(each -> now - each.connectedAt < ARRIVAL_NANOS && !loop.proxy.refuses(each));
  }
}
