package io.pgfleet.fleet;

import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.util.Map;
import java.util.TreeMap;

/**
 * One attempt to move the fleet to a new history. The voters are given as each node's name and its
 * process's tag.
 */
record Ballot(History history, int coordinator, Map<String, Long> voters, boolean force) {
  String id() {
    return history.hash();
  }

  /** Whether the fleet has already decided on the history, so that nobody votes on it. */
  boolean isDecided() {
    return voters.isEmpty();
  }

  JsonObject json(boolean byHashes) {
    return HistoryExchange.describe(history, byHashes)
        .put("coordinator", coordinator)
        .put("voters", new JsonObject(new TreeMap<>(voters)))
        .put("force", force);
  }

  static Future<Ballot> read(JsonObject json, HistoryExchange histories) {
    int coordinator = json.getInteger("coordinator");
    return histories
        .read(json, coordinator)
        .map(
            history ->
                new Ballot(
                    history,
                    coordinator,
                    JsonViews.numbers(json.getJsonObject("voters")),
                    json.getBoolean("force")));
  }
}
