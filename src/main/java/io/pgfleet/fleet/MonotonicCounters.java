package io.pgfleet.fleet;

import io.vertx.core.json.JsonObject;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;

/**
 * Numbers by name that only ever grow, and that every node comes to agree on. None is deleted, so
 * two sides of a split merge by taking the larger.
 */
public final class MonotonicCounters {
  private final Fleet fleet;
  private final Fact<JsonObject> fact;
  private final BiConsumer<String, Long> raised;
  private final Map<String, Long> values = new TreeMap<>();

  public MonotonicCounters(Fleet fleet, Fact<JsonObject> fact, BiConsumer<String, Long> raised) {
    this.fleet = fleet;
    this.fact = fact;
    this.raised = raised;
    fleet.watch(() -> fleet.members().forEach(member -> merge(fact.of(member))));
  }

  public long get(String name) {
    return values.getOrDefault(name, 0L);
  }

  public void raise(String name, long value) {
    if (value > get(name)) {
      values.put(name, value);
      fleet.share(fact, json());
      raised.accept(name, value);
    }
  }

  public void merge(JsonObject others) {
    JsonViews.numbers(others).forEach(this::raise);
  }

  public JsonObject json() {
    return new JsonObject(new TreeMap<>(values));
  }
}
