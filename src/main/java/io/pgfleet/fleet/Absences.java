package io.pgfleet.fleet;

import static java.util.Objects.requireNonNull;

import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.List;

/**
 * What a node knows of those that are not there. It tells the others and stores it, so that a
 * restart hides no dead node and misses none that has left.
 */
record Absences(List<Silent> silent, List<Gone> gone) {
  static final Absences NONE = new Absences(List.of(), List.of());

  /**
   * A node that has not said goodbye.
   *
   * @param inDns whether {@code cluster_dns} has ever given its address
   */
  record Silent(NodeAnnouncement last, boolean down, boolean inDns) {}

  /**
   * A process that said goodbye, was replaced or was evicted, and the serial of its last
   * announcement.
   */
  record Gone(int tag, long serial, String address) {}

  JsonObject json() {
    return JsonObject.of(
        "silent",
        new JsonArray(
            silent.stream()
                .map(
                    node ->
                        JsonObject.of(
                            "last", node.last.encode(), "down", node.down, "in_dns", node.inDns))
                .toList()),
        "gone",
        new JsonArray(
            gone.stream()
                .map(
                    node ->
                        JsonObject.of(
                            "tag", node.tag, "serial", node.serial, "address", node.address))
                .toList()));
  }

  /** Reads absences from JSON, and throws a runtime exception if it cannot. */
  static Absences of(JsonObject json) {
    return new Absences(
        JsonViews.objects(json.getJsonArray("silent")).stream()
            .map(
                node ->
                    new Silent(
                        requireNonNull(NodeAnnouncement.decode(node.getString("last"))),
                        node.getBoolean("down"),
                        node.getBoolean("in_dns")))
            .toList(),
        JsonViews.objects(json.getJsonArray("gone")).stream()
            .map(
                node ->
                    new Gone(
                        node.getInteger("tag"),
                        node.getLong("serial"),
                        requireNonNull(node.getString("address"))))
            .toList());
  }
}
