package io.pgfleet.budget;

import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;

/**
 * Works out whether a set of pools fits within a server's connection limit.
 *
 * @param pools the pools on each instance
 * @param budget the {@code connection_budget}, or 0 if there is none
 * @param demand the number of clients that want a connection at the same moment
 */
public record Sizing(
    int instances,
    List<Size> pools,
    int maxConnections,
    int reserved,
    int direct,
    int budget,
    int demand) {
  /** A group of {@code count} pools that have the same size and reserve. */
  public record Size(int count, int poolSize, int reserve) {}

  /** Returns the computed figures by name, and a readable explanation under {@code lines}. */
  public JsonObject report() {
    long count = instances * pools.stream().mapToLong(Size::count).sum();
    long base =
        instances * pools.stream().mapToLong(size -> (long) size.count * size.poolSize).sum();
    long reserve =
        instances * pools.stream().mapToLong(size -> (long) size.count * size.reserve).sum();
    long safe = (long) maxConnections - reserved - direct;
    long pooled = budget > 0 ? Math.min(budget, base + reserve) : base + reserve;
    long health = budget > 0 ? instances : 0;
    long peak = pooled + health;
    long queue = Math.max(0, demand - Math.max(0, Math.min(pooled, safe)));
    List<String> lines = new ArrayList<>();
    lines.add(
        "Safe budget  %d = %d max_connections - %d reserved - %d direct"
            .formatted(safe, maxConnections, reserved, direct));
    lines.add("Base         %d = %s".formatted(base, product(Size::poolSize, "pool_size")));
    lines.add(
        "Reserve      %d = %s".formatted(reserve, product(Size::reserve, "reserve_pool_size")));
    lines.add(
        "Peak         "
            + peak
            + (budget > 0
                ? " = %d under connection_budget + %d health connections"
                    .formatted(pooled, instances)
                : ""));
    lines.add(
        peak <= safe
            ? "It fits, with " + (safe - peak) + " to spare."
            : "It does not fit: " + (peak - safe) + " too many.");
    if (demand > 0) {
      lines.add(
          "At a demand of %d, %d are served and %d wait.".formatted(demand, demand - queue, queue));
    }
    long fittingSize = count == 0 ? 0 : Math.max(0, (safe - health) / count);
    long fittingBudget = Math.max(0, safe - instances);
    if (peak > safe && fittingSize > 0) {
      lines.add(
          "This would fit: pool_size = "
              + fittingSize
              + (reserve > 0 ? " and reserve_pool_size = 0" : ""));
    }
    if (peak > safe) {
      lines.add(
          fittingBudget > 0
              ? "This would fit: connection_budget = "
                  + fittingBudget
                  + ", with the pools as they are"
              : "No budget fits; raise max_connections.");
    }
    return JsonObject.of(
        "safe_budget",
        safe,
        "base",
        base,
        "reserve",
        reserve,
        "peak",
        peak,
        "fits",
        peak <= safe,
        "queue",
        queue,
        "fitting_pool_size",
        fittingSize,
        "fitting_budget",
        fittingBudget,
        "lines",
        new JsonArray(lines));
  }

  private String product(ToIntFunction<Size> each, String name) {
    Map<Integer, Integer> counts =
        pools.stream()
            .collect(Collectors.toMap(each::applyAsInt, Size::count, Integer::sum, TreeMap::new));
    return counts.entrySet().stream()
        .map(
            size ->
                "%d instances x %d pools x %d %s"
                    .formatted(instances, size.getValue(), size.getKey(), name))
        .collect(Collectors.joining(" + "));
  }
}
