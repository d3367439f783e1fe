package io.pgfleet.fleet;

import static java.util.Objects.requireNonNull;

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
  record Silent(NodeAnnouncement last, boolean down, boolean inDns) {
    JsonObject json() {
      return JsonObject.of("last", last.encode(), "down", down, "in_dns", inDns);
    }

    static Silent of(JsonObject json) {
      return new Silent(
          requireNonNull(NodeAnnouncement.decode(json.getString("last"))),
          json.getBoolean("down"),
          json.getBoolean("in_dns"));
    }
  }

  /**
   * A process that said goodbye, was replaced or was evicted, and the serial of its last
   * announcement.
   */
  record Gone(int tag, long serial, String address) {
    JsonObject json() {
      return JsonObject.of("tag", tag, "serial", serial, "address", address);
    }

    static Gone of(JsonObject json) {
      return new Gone(
          json.getInteger("tag"),
          json.getLong("serial"),
          requireNonNull(json.getString("address")));
    }
  }

  JsonObject json() {
    return JsonObject.of(
        "silent", JsonViews.array(silent, Silent::json), "gone", JsonViews.array(gone, Gone::json));
  }

  /** Reads absences from JSON, and throws a runtime exception if it cannot. */
  static Absences of(JsonObject json) {
    return new Absences(
        JsonViews.objects(json.getJsonArray("silent"), Silent::of),
        JsonViews.objects(json.getJsonArray("gone"), Gone::of));
  }
}
