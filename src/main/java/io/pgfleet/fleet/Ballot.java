package io.pgfleet.fleet;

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

  JsonObject json() {
    return JsonObject.of(
        "history",
        history.json(),
        "coordinator",
        coordinator,
        "voters",
        new JsonObject(new TreeMap<>(voters)),
        "force",
        force);
  }

  static Ballot of(JsonObject json) {
    return new Ballot(
        History.of(json.getJsonArray("history")),
        json.getInteger("coordinator"),
        JsonViews.numbers(json.getJsonObject("voters")),
        json.getBoolean("force"));
  }
}
