package io.pgfleet.console;

import io.pgfleet.config.Config;
import io.pgfleet.config.Entry;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Finds the settings that differ between nodes, without sending their values: each node gives a
 * hash of each setting and section as it is shown, and when that last changed.
 */
final class SettingDrift {
  /** A push does not reach all nodes in the same instant. */
  private static final long SETTLING_MILLIS = 2000;

  private static final List<String> SECTIONS =
      List.of("[databases]", "[users]", "[peers]", "[applications]");

  private @Nullable Config seen;
  private JsonObject hashes = new JsonObject();

  /** Updates the hashes. Only one thread at a time may call it. */
  @SuppressWarnings("ReferenceEquality") // A configuration is replaced, and may be long to compare.
  void see(Config config, long now) {
    if (config == seen) {
      return;
    }
    seen = config;
    Map<String, Integer> next = new HashMap<>();
    SECTIONS.forEach(section -> next.put(section, 0));
    for (Entry entry : Entry.all(config).values()) {
      if (Settings.global(entry.key())
          .filter(setting -> setting.is(Setting.Trait.NODE))
          .isEmpty()) {
        next.merge(
            entry.key().split(" ", 2)[0],
            entry.toString().hashCode(),
            (sum, more) -> 31 * sum + more);
      }
    }
    JsonObject before = hashes;
    hashes = new JsonObject();
    next.forEach(
        (key, hash) -> {
          JsonArray old = before.getJsonArray(key);
          hashes.put(
              key, old != null && old.getInteger(0).equals(hash) ? old : JsonArray.of(hash, now));
        });
  }

  JsonObject hashes() {
    return hashes;
  }

  /** Returns a problem for each setting whose hash differs between the nodes. */
  static List<JsonObject> between(Collection<JsonObject> nodes, long now) {
    Map<String, List<JsonArray>> byKey = new TreeMap<>();
    nodes.forEach(
        node ->
            node.fieldNames()
                .forEach(
                    key ->
                        byKey
                            .computeIfAbsent(key, absent -> new ArrayList<>())
                            .add(node.getJsonArray(key))));
    List<JsonObject> rows = new ArrayList<>();
    byKey.forEach(
        (key, values) -> {
          long since = values.stream().mapToLong(value -> value.getLong(1)).max().orElse(now);
          if (Math.abs(now - since) >= SETTLING_MILLIS
              && values.stream().map(value -> value.getInteger(0)).distinct().count() > 1) {
            rows.add(
                Problem.warning(
                        Problem.Kind.DRIFT,
                        key,
                        "Nodes differ in " + key + "; see SHOW FLEET CONFIG")
                    .row(since));
          }
        });
    return rows;
  }
}
