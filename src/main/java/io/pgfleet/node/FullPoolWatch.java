package io.pgfleet.node;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.console.EventLog;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.client.Activity;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.apache.commons.lang3.StringUtils;

/** Logs when a pool's clients begin and cease to wait long. It runs on the control loop. */
final class FullPoolWatch {
  private static final long LONG_WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

  /** How long a pool must be calm before its next trouble counts as another. */
  private static final long CALM_NANOS = TimeUnit.SECONDS.toNanos(3);

  /** One look logs at most this many pools, and leaves the others to the next. */
  private static final int MAX_AT_ONCE = 10;

  private static final int MAX_HOLDERS = 3;

  private static final class Episode {
    final long began;
    boolean wasFull;
    long lastSeen;
    long longestWait;

    Episode(long began) {
      this.began = began;
    }
  }

  private final ControlLoop control;
  private final Proxy proxy;
  private final Pools pools;
  private final EventLog log;
  private final Map<Pool.Key, Episode> episodes = new HashMap<>();

  FullPoolWatch(ControlLoop control, Proxy proxy, Pools pools, EventLog log) {
    this.control = control;
    this.proxy = proxy;
    this.pools = pools;
    this.log = log;
  }

  void look() {
    long now = System.nanoTime();
    Map<Pool.Key, String> full = new HashMap<>();
    int room = MAX_AT_ONCE;
    for (Pool pool : pools.unordered()) {
      long wait = pool.longestWait(now);
      if (wait < LONG_WAIT_NANOS || pool.bottleneck().equals("pause")) {
        continue;
      }
      Episode episode = episodes.get(pool.key());
      boolean stalled = pool.bottleneck().equals("postgres");
      // One that was still opening its connections may since have filled.
      if ((episode == null || (!stalled && !episode.wasFull)) && room-- > 0) {
        episode = episodes.computeIfAbsent(pool.key(), absent -> new Episode(now - wait));
        episode.wasFull = !stalled;
        if (stalled) {
          log.add(EventLog.Kind.POOL_STALLED, pool.describe());
        } else {
          full.put(
              pool.key(),
              "%s: %d wait, limited by %s"
                  .formatted(name(pool.key()), pool.waiting(), pool.bottleneck()));
        }
      }
      if (episode != null) {
        episode.lastSeen = now;
        episode.longestWait = Math.max(episode.longestWait, wait);
      }
    }
    episodes.entrySet().removeIf(each -> hasEnded(each.getKey(), each.getValue(), now));
    if (!full.isEmpty()) {
      control
          .when(proxy.activity())
          .onSuccess(
              held ->
                  full.forEach(
                      (pool, text) ->
                          log.add(EventLog.Kind.POOL_FULL, text + holders(pool, held))));
    }
  }

  private boolean hasEnded(Pool.Key pool, Episode episode, long now) {
    boolean over = now - episode.lastSeen > CALM_NANOS;
    if (over) {
      log.add(
          EventLog.Kind.POOL_RECOVERED,
          "%s: clients waited for %d s in all, the longest %d ms"
              .formatted(
                  name(pool),
                  TimeUnit.NANOSECONDS.toSeconds(episode.lastSeen - episode.began),
                  TimeUnit.NANOSECONDS.toMillis(episode.longestWait)));
    }
    return over;
  }

  private static String name(Pool.Key pool) {
    return "pool " + pool.database() + "/" + pool.user();
  }

  private static String holders(Pool.Key pool, List<Activity> held) {
    String holders =
        held.stream()
            .filter(
                each ->
                    pool.equals(
                        new Pool.Key(each.application().database(), each.application().user())))
            .collect(Collectors.groupingBy(each -> each.application().name()))
            .values()
            .stream()
            .sorted(Comparator.comparingInt(same -> -same.size()))
            .limit(MAX_HOLDERS)
            .map(FullPoolWatch::holder)
            .collect(Collectors.joining(", "));
    return holders.isEmpty()
        ? "; no client of this pool holds a connection here"
        : "; held by " + holders;
  }

  private static String holder(List<Activity> same) {
    Activity longest = Collections.max(same, Comparator.comparingLong(Activity::heldNanos));
    String query = longest.shape() == null ? null : longest.shape().text();
    return "\"%s\" %d (%s%s)"
        .formatted(
            longest.application().name(),
            same.size(),
            longest.state(),
            query == null ? "" : ": " + StringUtils.abbreviate(query, 200));
  }
}
