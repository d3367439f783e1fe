package io.pgfleet.fleet;

import io.vertx.core.json.JsonObject;
import java.util.function.BiFunction;

/**
 * A value that every node includes in its announcements. The keys are part of the fleet's protocol,
 * so a release may add a key but must not change one.
 */
public final class Fact<T> {
  /** The node number that the node's cancel keys carry, or -1 if it has not said. */
  public static final Fact<Integer> CANCEL_NODE =
      new Fact<>("cancel", (facts, key) -> facts.getInteger(key, -1));

  /** The digests of the files that the node has read, by setting. */
  public static final Fact<JsonObject> FILE_DIGESTS = object("files");

  /** The digest of the ini file that the node watches, or an empty text. */
  public static final Fact<String> WATCHED_INI = text("ini");

  /** The counters that say which databases the fleet has paused or disabled. */
  public static final Fact<JsonObject> SWITCHES = object("switches");

  /** The ids of the timed pauses that the node is in, by database. */
  public static final Fact<JsonObject> TIMED_PAUSES = object("timed_pauses");

  /** The latest order of {@code FLEET LIMIT QUERY} or {@code UNLIMIT} for each statement. */
  public static final Fact<JsonObject> QUERY_LIMITS = object("query_limits");

  /** Whether the node is draining or otherwise about to stop. */
  public static final Fact<Boolean> STOPPING = flag("stopping");

  /** The highest timeline that has been seen of each server. */
  public static final Fact<JsonObject> TIMELINES = object("timelines");

  /** The address at which the node's successor would listen, or an empty text. */
  static final Fact<String> SPARE_ADDRESS = text("spare_address");

  /** The nodes that the node misses, or knows to have left. */
  static final Fact<JsonObject> ABSENCES = object("absences");

  static final Fact<Long> GENERATION =
      new Fact<>("generation", (facts, key) -> facts.getLong(key, 0L));
  static final Fact<String> GENERATION_HASH = text("generation.hash");

  /** Whether the node has accepted a push that is not yet decided. */
  static final Fact<Boolean> IN_ROLLOUT = flag("rollout.busy");

  /** Release 0.2.0 refuses to push users unless every member announces this fact. */
  static final Fact<Boolean> TAKES_USERS = flag("takes_users");

  /** Whether the node takes a history as a list of hashes, which release 0.2.0 does not. */
  static final Fact<Boolean> TAKES_HASHES = flag("takes_hashes");

  final String key;
  private final BiFunction<JsonObject, String, T> reader;

  private Fact(String key, BiFunction<JsonObject, String, T> reader) {
    this.key = key;
    this.reader = reader;
  }

  /** Returns the value that a node last announced, or the empty value of its type. */
  public T of(Member member) {
    return in(member.facts());
  }

  T in(JsonObject facts) {
    return reader.apply(facts, key);
  }

  private static Fact<JsonObject> object(String name) {
    return new Fact<>(name, (facts, key) -> facts.getJsonObject(key, new JsonObject()));
  }

  private static Fact<String> text(String name) {
    return new Fact<>(name, (facts, key) -> facts.getString(key, ""));
  }

  private static Fact<Boolean> flag(String name) {
    return new Fact<>(name, (facts, key) -> facts.getBoolean(key, false));
  }
}
