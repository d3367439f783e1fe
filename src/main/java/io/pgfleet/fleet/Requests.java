package io.pgfleet.fleet;

import io.pgfleet.common.Causes;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Requests to one node or to all, this one included, and the handlers that answer them. */
public final class Requests {
  private static final Logger LOG = LoggerFactory.getLogger(Requests.class);

  /** Longer replies are parsed on a worker. */
  private static final int MAX_PARSED_ON_LOOP = 64 << 10;

  private static final String UNKNOWN_TOPIC = "its release does not know this request";

  private final Fleet fleet;
  private final Context control;
  private final Map<Topic, Function<JsonObject, Future<JsonObject>>> handlers =
      new EnumMap<>(Topic.class);

  Requests(Fleet fleet, Context control) {
    this.fleet = fleet;
    this.control = control;
    answer(Topic.PING, body -> Future.succeededFuture(body));
  }

  /** Sets the handler of a topic. If it fails, its message goes to the node that asked. */
  public void answer(Topic topic, Function<JsonObject, Future<JsonObject>> handler) {
    handlers.put(topic, handler);
  }

  public Future<JsonObject> ask(int tag, Topic topic, JsonObject body, Duration timeout) {
    return tag == fleet.tag()
        ? handle(topic, body.copy())
        : send(fleet.addressOf(tag), tag, topic, body, timeout);
  }

  /** Asks the process at a {@code cluster_listen} address, even if it is not a member. */
  Future<JsonObject> askAt(String address, Topic topic, JsonObject body, Duration timeout) {
    return send(address, 0, topic, body, timeout);
  }

  private Future<JsonObject> send(
      @Nullable String address, int tag, Topic topic, JsonObject body, Duration timeout) {
    Bus bus = fleet.bus();
    if (bus == null || address == null) {
      return Future.failedFuture(new NoAnswerException());
    }
    return Future.fromCompletionStage(
            bus.request(
                address,
                tag,
                JsonObject.of("v", NodeAnnouncement.VERSION, "topic", topic.wireName, "body", body)
                    .encode(),
                timeout),
            control)
        .recover(failure -> Future.failedFuture(new NoAnswerException()))
        .compose(
            text ->
                text.length() > MAX_PARSED_ON_LOOP && topic.hasLongReplies
                    ? control.executeBlocking(() -> new JsonObject(text), false)
                    : Future.succeededFuture(new JsonObject(text)))
        .compose(
            reply ->
                reply.containsKey("error")
                    ? Future.failedFuture(reply.getString("error"))
                    : Future.succeededFuture(reply.getJsonObject("body")));
  }

  /** Asks every known node at once. */
  public Future<FleetReplies> askAll(Topic topic, JsonObject body, Duration timeout) {
    return ask(fleet.members(), topic, body, timeout);
  }

  public Future<FleetReplies> ask(
      List<Member> members, Topic topic, JsonObject body, Duration timeout) {
    return FleetReplies.of(members, member -> ask(member.tag(), topic, body, timeout));
  }

  /**
   * Asks the nodes even if their announcements have stopped, since the bus may still reach them.
   * The result has the tags of those that answered, and never fails.
   */
  public Future<Set<Integer>> askEvenIfSilent(
      List<Member> members, Topic topic, JsonObject body, Duration timeout) {
    Map<Integer, Future<JsonObject>> asked = new HashMap<>();
    members.forEach(member -> asked.put(member.tag(), ask(member.tag(), topic, body, timeout)));
    return Future.join(List.copyOf(asked.values()))
        .otherwiseEmpty()
        .map(
            over -> {
              asked.values().removeIf(Future::failed);
              return asked.keySet();
            });
  }

  /** Answers another node's request. */
  Future<String> receive(String text) {
    return Future.succeededFuture(text)
        .map(JsonObject::new)
        .compose(
            request ->
                request.getInteger("v") == NodeAnnouncement.VERSION
                    ? reply(request.getString("topic"), request.getJsonObject("body"))
                    : Future.failedFuture(
                        "its release speaks another version of the fleet's protocol"))
        .otherwise(failure -> JsonObject.of("error", Causes.of(failure)).encode());
  }

  private Future<String> reply(String wireName, JsonObject request) {
    Topic topic =
        handlers.keySet().stream()
            .filter(known -> known.wireName.equals(wireName))
            .findAny()
            .orElse(null);
    if (topic == null) {
      LOG.debug("a node asked for \"{}\", which this release does not know", wireName);
      return Future.failedFuture(UNKNOWN_TOPIC);
    }
    return handle(topic, request)
        .map(body -> JsonObject.of("body", body))
        .compose(
            reply ->
                topic.hasLongReplies
                    ? control.executeBlocking(reply::encode, false)
                    : Future.succeededFuture(reply.encode()));
  }

  private Future<JsonObject> handle(Topic topic, JsonObject body) {
    Function<JsonObject, Future<JsonObject>> handler = handlers.get(topic);
    return handler == null
        ? Future.failedFuture(UNKNOWN_TOPIC)
        : Future.succeededFuture(body).compose(handler);
  }
}
