package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;

/** No transaction starts on an old generation after one on a newer, whatever fails and when. */
class RolloutSimulationTest {
  @BeforeAll
  static void silenceThousandsOfSimulatedFaults() {
    ((Logger) LoggerFactory.getLogger("io.pgfleet.fleet")).setLevel(Level.OFF);
  }

  private static io.vertx.core.Future<Rollouts.Outcome> push(SimulatedMember from, String author) {
    return from.rollouts.push(
        Generation.ZERO.content(), List.of(), author, 0, Rollouts.Manner.PLAIN);
  }

  @Test
  void crashesAndCutsNeverLeaveTwoGenerationsInUseOrANodeHeld() {
    Set<Long> endings = new HashSet<>();
    for (long seed = 0; seed < 150 * Long.getLong("times", 1); seed++) {
      try {
        endings.add(simulate(seed));
      } catch (AssertionError e) {
        throw new AssertionError("seed " + seed + ": " + e.getMessage(), e);
      }
    }
    assertThat(endings).as("pushes both failed and got through").contains(1L, 2L, 3L);
  }

  private static long simulate(long seed) {
    SimulatedMember.World world = new SimulatedMember.World(seed);
    Random random = world.time.random;
    List<String> names = IntStream.range(0, 2 + random.nextInt(4)).mapToObj(i -> "n" + i).toList();
    Supplier<String> any = () -> names.get(random.nextInt(names.size()));
    names.forEach(name -> new SimulatedMember(world, name));
    for (int round = 0; round < 4; round++) {
      world.time.run(500);
      String coordinator = any.get();
      push(world.processes.get(coordinator), "round " + round);
      for (int faults = random.nextInt(3); faults > 0; faults--) {
        // A step takes a few milliseconds, so this lands in each of them.
        world.time.run(random.nextInt(random.nextBoolean() ? 50 : 500));
        String victim = random.nextBoolean() ? coordinator : any.get();
        if (random.nextBoolean()) {
          world.processes.get(victim).crashed = true;
        } else {
          world.cutOff.add(victim);
        }
      }
      world.time.run(random.nextInt(8000));
      world.cutOff.clear();
      names.stream()
          .filter(name -> world.processes.get(name).crashed)
          .toList()
          .forEach(name -> new SimulatedMember(world, name));
      for (int second = 0; second < 60 && !isIdle(world); second++) {
        world.time.run(1000);
      }
      assertThat(isIdle(world)).as("every node serves one generation").isTrue();
    }
    return world.newestUsed;
  }

  private static boolean isIdle(SimulatedMember.World world) {
    return world.processes.values().stream()
            .allMatch(node -> node.isServing() && node.rollouts.isCurrent())
        && world.processes.values().stream().map(node -> node.history().hash()).distinct().count()
            == 1;
  }

  @Test
  void ofTwoPushesAtOnceOneIsTold() {
    int won = 0;
    for (long seed = 0; seed < 50; seed++) {
      SimulatedMember.World world = new SimulatedMember.World(seed);
      List<SimulatedMember> nodes =
          Stream.of("a", "b", "c").map(name -> new SimulatedMember(world, name)).toList();
      world.time.run(500);
      List<io.vertx.core.Future<Rollouts.Outcome>> pushes =
          List.of(push(nodes.get(1), "one"), push(nodes.get(2), "other"));
      world.time.run(20_000);
      assertThat(pushes)
          .allMatch(io.vertx.core.Future::isComplete)
          .anyMatch(push -> push.failed() && push.cause().getMessage().contains("another push"));
      assertThat(isIdle(world)).isTrue();
      won += (int) world.newestUsed;
    }
    assertThat(won)
        .as("the other wins, unless a message is later than its timeout")
        .isGreaterThan(25);
  }
}
