package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Timeline;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.Supplier;

/** The real rollout code of one process, with a made-up network, disk and pool around it. */
final class SimulatedMember implements Peers, RolloutTarget {
  /**
   * What outlives the processes: their disks, the cuts between them, and the newest generation that
   * has served.
   */
  static final class World {
    final Timeline time;
    final Map<String, SimulatedMember> processes = new TreeMap<>();
    final Map<String, History> disks = new HashMap<>();
    final Set<String> cutOff = new HashSet<>();
    long newestUsed;
    int tags;

    World(long seed) {
      time = new Timeline(seed);
    }
  }

  final Rollouts rollouts;
  boolean crashed;

  private final World world;
  private final String name;
  private final int tag;
  private final JsonObject facts = new JsonObject();
  private final Map<Topic, Function<JsonObject, Future<JsonObject>>> handlers = new HashMap<>();
  private final Map<String, Member> heard = new TreeMap<>();
  private final Set<Change> holds = new HashSet<>();
  private History history;
  private boolean serving;

  SimulatedMember(World world, String name) {
    this.world = world;
    this.name = name;
    tag = ++world.tags;
    history = world.disks.getOrDefault(name, History.NONE);
    world.processes.put(name, this);
    rollouts = new Rollouts(this, this);
    every(40, this::listen);
    every(300, rollouts::tick);
    every(3, this::transact);
  }

  boolean isServing() {
    return serving && holds.isEmpty();
  }

  private void every(int millis, Runnable action) {
    world.time.after(
        1 + world.time.random.nextInt(2 * millis),
        () -> {
          if (!crashed) {
            action.run();
            every(millis, action);
          }
        });
  }

  private void transact() {
    serving |=
        heard.size() == world.processes.size()
            && heard.values().stream()
                .noneMatch(member -> member.presence() == Member.Presence.LOST)
            && rollouts.isCurrent();
    if (isServing()) {
      assertThat(history.head().number())
          .as("the generation of a transaction on %s", name)
          .isGreaterThanOrEqualTo(world.newestUsed);
      world.newestUsed = history.head().number();
    }
  }

  private boolean reaches(SimulatedMember other) {
    return equals(other) || (!world.cutOff.contains(name) && !world.cutOff.contains(other.name));
  }

  private void listen() {
    world.processes.forEach(
        (other, process) ->
            heard.put(
                other,
                new Member(
                    process.tag,
                    other,
                    !reaches(process)
                        ? Member.Presence.LOST
                        : process.crashed ? Member.Presence.DEAD : Member.Presence.HEARD,
                    process.facts.copy())));
  }

  private <T> Future<T> later(int bound, Supplier<T> step) {
    Promise<T> done = Promise.promise();
    world.time.soon(
        bound,
        () -> {
          if (!crashed) {
            done.complete(step.get());
          }
        });
    return done.future();
  }

  @Override
  public int tag() {
    return tag;
  }

  @Override
  public List<Member> members() {
    return List.copyOf(heard.values());
  }

  @Override
  public Future<JsonObject> ask(int node, Topic topic, JsonObject body, Duration timeout) {
    Promise<JsonObject> reply = Promise.promise();
    world.time.after(
        timeout.toMillis(),
        () -> {
          if (!crashed) {
            reply.tryFail(new NoAnswerException());
          }
        });
    world.processes.values().stream()
        .filter(other -> other.tag == node)
        .forEach(
            other ->
                other
                    .later(3000, () -> reaches(other))
                    .onSuccess(
                        arrived -> {
                          if (arrived) {
                            other
                                .handlers
                                .get(topic)
                                .apply(new JsonObject(body.encode()))
                                .onComplete(
                                    answer ->
                                        later(
                                            3000,
                                            () ->
                                                reaches(other)
                                                    && (answer.succeeded()
                                                        ? reply.tryComplete(answer.result())
                                                        : reply.tryFail(answer.cause()))));
                          }
                        }));
    return reply.future();
  }

  @Override
  public void answer(Topic topic, Function<JsonObject, Future<JsonObject>> handler) {
    handlers.put(topic, handler);
  }

  @Override
  public <T> void share(Fact<T> fact, T value) {
    facts.put(fact.key, value);
  }

  @Override
  public History history() {
    return history;
  }

  @Override
  public Future<Change> stage(History next) {
    return later(
        50,
        () ->
            new Change() {
              @Override
              public List<String> warnings() {
                return List.of();
              }

              @Override
              public Future<?> hold(boolean force) {
                holds.add(this);
                return later(500, () -> true);
              }

              @Override
              public Future<?> commit() {
                return later(50, () -> world.disks.put(name, next))
                    .compose(
                        stored ->
                            later(
                                20,
                                () -> {
                                  history = next;
                                  return holds.remove(this);
                                }));
              }

              @Override
              public void abort() {
                holds.remove(this);
              }
            });
  }

  @Override
  public Duration switchTimeout() {
    return Duration.ofSeconds(1);
  }

  @Override
  public Set<Integer> unreachableOnFence() {
    return Set.of();
  }
}
