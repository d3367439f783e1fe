package io.pgfleet.fleet;

import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.List;
import java.util.function.Function;

/** The other nodes and the clock, as rollouts need them. A simulation has its own. */
public interface Peers {
  int tag();

  /** Every known node, this one included, in order of name. */
  List<Member> members();

  /** Fails with {@link NoAnswerException} if no answer comes in time. */
  Future<JsonObject> ask(int node, Topic topic, JsonObject body, Duration timeout);

  void answer(Topic topic, Function<JsonObject, Future<JsonObject>> handler);

  <T> void share(Fact<T> fact, T value);
}
