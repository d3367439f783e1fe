package io.pgfleet.fleet;

import static java.util.Objects.requireNonNull;

import io.pgfleet.budget.Claim;
import io.pgfleet.budget.PoolDemand;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * What a process tells the fleet about itself, every second and on each change.
 *
 * @param serial grows with each announcement, so that a late one never replaces a newer
 * @param address its {@code cluster_listen}
 * @param facts what the packages above share, by the key of each {@link Fact}
 * @param leaving whether this is its last announcement
 */
record NodeAnnouncement(
    int tag,
    long serial,
    String name,
    String address,
    List<Claim> claims,
    JsonObject facts,
    boolean leaving) {
  /** Releases add fields within one version, and pass over those that they do not know. */
  static final int VERSION = 1;

  /** Stands for a node that has not been heard; the tag is 0 if that is unknown too. */
  static NodeAnnouncement unheard(int tag, String name, String address) {
    return new NodeAnnouncement(tag, 0, name, address, List.of(), new JsonObject(), false);
  }

  /**
   * Returns a copy with only the node's identity, and the fences and backends by which its death
   * can be recognised.
   */
  NodeAnnouncement trace() {
    return new NodeAnnouncement(
        tag, serial, name, address, fenced(Claim::pids), new JsonObject(), false);
  }

  /** The part of {@link #trace} that does not change with each announcement. */
  NodeAnnouncement lastingTrace() {
    return as(tag);
  }

  /** Stands for another process of the same node, of which only the tag is known. */
  NodeAnnouncement as(int process) {
    return new NodeAnnouncement(
        process, 0, name, address, fenced(claim -> List.of()), new JsonObject(), false);
  }

  private List<Claim> fenced(Function<Claim, List<Integer>> pids) {
    return claims.stream()
        .filter(Claim::fenced)
        .map(
            claim ->
                new Claim(
                    tag,
                    claim.address(),
                    claim.identity(),
                    0,
                    true,
                    0,
                    pids.apply(claim),
                    List.of(),
                    0))
        .toList();
  }

  String encode() {
    return JsonObject.of(
            "v",
            VERSION,
            "tag",
            tag,
            "serial",
            serial,
            "name",
            name,
            "address",
            address,
            "claims",
            JsonViews.array(claims, NodeAnnouncement::json),
            "facts",
            facts,
            "leaving",
            leaving)
        .encode();
  }

  /** Reads an announcement, and returns null if it is malformed. */
  static @Nullable NodeAnnouncement decode(String text) {
    try {
      JsonObject json = new JsonObject(text);
      int tag = json.getInteger("tag");
      Seeds.socket(json.getString("address"));
      return json.getInteger("v") != VERSION
          ? null
          : new NodeAnnouncement(
              tag,
              json.getLong("serial"),
              requireNonNull(json.getString("name")),
              requireNonNull(json.getString("address")),
              JsonViews.objects(json.getJsonArray("claims"), claim -> claim(tag, claim)),
              requireNonNull(json.getJsonObject("facts")),
              json.getBoolean("leaving"));
    } catch (RuntimeException e) {
      return null;
    }
  }

  private static JsonObject json(Claim claim) {
    return JsonObject.of(
        "address",
        claim.address(),
        "identity",
        claim.identity(),
        "budget",
        claim.budget(),
        "fenced",
        claim.fenced(),
        "opening",
        claim.opening(),
        "pids",
        new JsonArray(claim.pids()),
        "granted",
        claim.granted(),
        "wants",
        JsonViews.array(
            claim.wants(),
            demand ->
                JsonArray.of(
                    demand.pool(),
                    demand.demand(),
                    demand.held(),
                    demand.minimum(),
                    demand.cap(),
                    demand.starvedSince())));
  }

  private static Claim claim(int tag, JsonObject json) {
    return new Claim(
        tag,
        requireNonNull(json.getString("address")),
        requireNonNull(json.getString("identity")),
        json.getInteger("budget"),
        json.getBoolean("fenced"),
        count(json.getInteger("opening")),
        json.getJsonArray("pids").stream().map(pid -> ((Number) pid).intValue()).toList(),
        JsonViews.arrays(json.getJsonArray("wants"), NodeAnnouncement::demand),
        json.getInteger("granted"));
  }

  private static PoolDemand demand(JsonArray json) {
    return new PoolDemand(
        requireNonNull(json.getString(0)),
        count(json.getInteger(1)),
        count(json.getInteger(2)),
        count(json.getInteger(3)),
        count(json.getInteger(4)),
        json.getLong(5));
  }

  private static int count(int value) {
    return Math.max(0, value);
  }
}
