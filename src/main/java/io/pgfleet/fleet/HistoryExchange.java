package io.pgfleet.fleet;

import io.vertx.core.Future;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/**
 * Moves histories between nodes. A history travels as a list of hashes, and the receiver fetches
 * the generations that it lacks one at a time. A push therefore costs the same however long the
 * history is. Release 0.2.0 sends and takes only whole histories.
 */
final class HistoryExchange {
  private final Peers peers;
  private final Supplier<History> own;

  HistoryExchange(Peers peers, Supplier<History> own) {
    this.peers = peers;
    this.own = own;
    peers.answer(
        Topic.ROLLOUT_HISTORY,
        request ->
            Future.succeededFuture(describe(own.get(), request.getBoolean("hashes", false))));
    peers.answer(
        Topic.ROLLOUT_GENERATION,
        request ->
            own.get()
                .find(request.getString("hash"))
                .map(found -> Future.succeededFuture(found.json()))
                .orElseGet(() -> Future.failedFuture("it no longer has that generation")));
    peers.share(Fact.TAKES_HASHES, true);
  }

  /**
   * Describes a history. The short form has the last generation too, which may not be committed
   * yet.
   */
  static JsonObject describe(History history, boolean byHashes) {
    return byHashes && !history.hashes().isEmpty()
        ? JsonObject.of("hashes", new JsonArray(history.hashes()), "head", history.head().json())
        : JsonObject.of("history", history.json());
  }

  Future<History> fetch(int node) {
    return peers
        .ask(node, Topic.ROLLOUT_HISTORY, JsonObject.of("hashes", true), Voter.REPLY_TIMEOUT)
        .compose(described -> read(described, node));
  }

  /**
   * Reads what a node has described, and asks that node for the generations that this one lacks.
   */
  Future<History> read(JsonObject described, int node) {
    if (described.containsKey("history")) {
      return Future.succeededFuture(History.of(described.getJsonArray("history")));
    }
    List<String> hashes = JsonViews.strings(described.getJsonArray("hashes"));
    History known = own.get();
    List<Generation> generations = new ArrayList<>();
    Future<?> gathered = Future.succeededFuture();
    for (String hash : hashes.subList(0, hashes.size() - 1)) {
      gathered =
          gathered
              .compose(
                  earlier ->
                      known
                          .find(hash)
                          .map(Future::succeededFuture)
                          .orElseGet(() -> ask(node, hash)))
              .map(generations::add);
    }
    return gathered.map(
        all -> new History(generations).then(Generation.of(described.getJsonObject("head"))));
  }

  private Future<Generation> ask(int node, String hash) {
    return peers
        .ask(node, Topic.ROLLOUT_GENERATION, JsonObject.of("hash", hash), Voter.REPLY_TIMEOUT)
        .map(Generation::of);
  }
}
