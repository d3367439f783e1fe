package io.pgfleet.console;

import io.pgfleet.pool.Pool;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A node's last 15 minutes, as the peaks of each step. Steps are numbered from the epoch, so that
 * those of all nodes line up. For one thread at a time.
 */
public final class PoolHistory {
  public static final Duration KEPT = Duration.ofMinutes(15);
  static final long STEP_MILLIS = 3000;
  static final int STEPS = (int) (KEPT.toMillis() / STEP_MILLIS);
  static final int MAX_POOLS = 100;

  private record Point(long demand, long supply, long waitMillis) {
    static final Point ZERO = new Point(0, 0, 0);
    static final Comparator<Point> WORST_FIRST =
        Comparator.comparingLong(Point::waitMillis)
            .thenComparingLong(Point::demand)
            .thenComparingLong(Point::supply)
            .reversed();

    Point plus(Point other) {
      return new Point(
          demand + other.demand, supply + other.supply, Math.max(waitMillis, other.waitMillis));
    }

    /** Keeps the peaks, but the later supply, since peak supplies would add up past the budget. */
    Point peak(Point other) {
      return new Point(
          Math.max(demand, other.demand), other.supply, Math.max(waitMillis, other.waitMillis));
    }
  }

  /**
   * The peaks of one step. If it is not {@code whole}, the calmer pools were left out. At least
   * {@code members} nodes ran throughout the step.
   */
  private record Interval(Point total, Map<Pool.Key, Point> pools, boolean whole, int members) {
    static final Interval IDLE = new Interval(Point.ZERO, Map.of(), true, Integer.MAX_VALUE);
  }

  private final NavigableMap<Long, Interval> steps = new TreeMap<>();
  private long first = Long.MAX_VALUE;

  void add(List<PoolSample> samples, int members, long epochMillis) {
    long number = epochMillis / STEP_MILLIS;
    Interval old = steps.getOrDefault(number, Interval.IDLE);
    Map<Pool.Key, Point> pools = new HashMap<>(old.pools);
    Point total = Point.ZERO;
    for (PoolSample pool : samples) {
      if (pool.demand() + pool.supply() > 0) {
        Point point = new Point(pool.demand(), pool.supply(), pool.waitMillis());
        pools.merge(pool.key(), point, Point::peak);
        total = total.plus(point);
      }
    }
    boolean fits = pools.size() <= MAX_POOLS;
    steps.put(
        number,
        new Interval(
            old.total.peak(total),
            fits ? Map.copyOf(pools) : worst(pools),
            old.whole && fits,
            Math.min(old.members, members)));
    first = Math.min(first, number);
    steps.headMap(number - STEPS).clear();
    // The clock may have been set back.
    steps.tailMap(number + 1, false).clear();
  }

  private static Map<Pool.Key, Point> worst(Map<Pool.Key, Point> pools) {
    return pools.entrySet().stream()
        .sorted(Map.Entry.comparingByValue(Point.WORST_FIRST))
        .limit(MAX_POOLS)
        .collect(Collectors.toUnmodifiableMap(Map.Entry::getKey, Map.Entry::getValue));
  }

  /** Returns a pool's steps up to {@code last}, or all pools' for null. An unknown step is null. */
  JsonObject read(Pool.@Nullable Key pool, long last) {
    long from = Math.min(last + 1, Math.max(first, last - STEPS + 1));
    JsonArray points = new JsonArray();
    JsonArray members = new JsonArray();
    for (long number = from; number <= last; number++) {
      Interval step = steps.get(number);
      members.add(step == null ? 0 : step.members);
      Point point = step == null ? null : pool == null ? step.total : step.pools.get(pool);
      if (point == null && step != null && step.whole) {
        point = Point.ZERO;
      }
      points.add(point == null ? null : JsonArray.of(point.demand, point.supply, point.waitMillis));
    }
    return JsonObject.of("from", from, "points", points, "members", members);
  }

  /** Adds up the nodes' histories. A step that a running node has missed becomes a gap. */
  static JsonObject sum(Collection<JsonObject> nodes, long last) {
    long from = nodes.stream().mapToLong(node -> node.getLong("from")).min().orElse(last + 1);
    JsonArray demand = new JsonArray();
    JsonArray supply = new JsonArray();
    JsonArray wait = new JsonArray();
    Long partialUntil = null;
    for (long number = from; number <= last; number++) {
      Point total = total(nodes, number);
      if (lacksNodes(nodes, number)) {
        partialUntil = (number + 1) * STEP_MILLIS;
      }
      demand.add(total == null ? null : total.demand);
      supply.add(total == null ? null : total.supply);
      wait.add(total == null ? null : total.waitMillis);
    }
    return JsonObject.of(
        "from_ms",
        from * STEP_MILLIS,
        "step_ms",
        STEP_MILLIS,
        "demand",
        demand,
        "supply",
        supply,
        "wait_ms",
        wait,
        "partial_until_ms",
        partialUntil);
  }

  /**
   * Whether a node ran in this step whose history has gone with its process. A starting node is
   * heard a step or two before it serves.
   */
  private static boolean lacksNodes(Collection<JsonObject> nodes, long number) {
    long known = nodes.stream().filter(node -> node.getLong("from") - 2 <= number).count();
    return nodes.stream()
        .filter(node -> node.getLong("from") <= number && node.containsKey("members"))
        .anyMatch(
            node ->
                node.getJsonArray("members").getInteger((int) (number - node.getLong("from")))
                    > known);
  }

  private static @Nullable Point total(Collection<JsonObject> nodes, long number) {
    Point total = Point.ZERO;
    for (JsonObject node : nodes) {
      long index = number - node.getLong("from");
      if (index >= 0) {
        JsonArray point = node.getJsonArray("points").getJsonArray((int) index);
        if (point == null) {
          return null;
        }
        total = total.plus(new Point(point.getLong(0), point.getLong(1), point.getLong(2)));
      }
    }
    return total;
  }
}
