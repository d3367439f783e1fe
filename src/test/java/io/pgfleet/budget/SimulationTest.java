package io.pgfleet.budget;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Timeline;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The real shares, census and tickets, through seeded delays, splits, crashes and lost tickets. */
class SimulationTest {
  /** The most backends at once, and the longest that a pool waited once the faults were over. */
  private record Result(int peak, long starvedMillis) {}

  private static Result simulate(
      long seed, int nodes, int pools, int slots, Supplier<Census> census) {
    Timeline time = new Timeline(seed);
    Random random = time.random;
    SimulatedServer server = new SimulatedServer(time);
    List<SimulatedNode> fleet = new ArrayList<>();
    Runnable addNode =
        () -> {
          SimulatedNode node =
              new SimulatedNode(fleet.size() + 1, time, server, fleet, slots, census.get());
          int count = Math.max(Math.min(pools, 3), pools / nodes);
          IntStream.range(0, count)
              .forEach(i -> node.addPool("pool" + (fleet.size() * count + i) % pools));
          node.pools.forEach(pool -> pool.demand(random.nextInt(slots / nodes + 3)));
          fleet.add(node);
        };
    IntStream.range(0, nodes).forEach(i -> addNode.run());
    for (int fault = 0; fault < (nodes > 50 ? 4 : 15); fault++) {
      time.run(1500 + random.nextInt(nodes > 50 ? 1 : 3000));
      List<SimulatedNode> living = fleet.stream().filter(node -> !node.crashed).toList();
      SimulatedNode victim = living.get(random.nextInt(living.size()));
      switch (nodes > 50 ? fault : random.nextInt(5)) {
        case 0 -> living.forEach(node -> node.side = random.nextInt(3));
        case 1 -> victim.line.lose(false);
        case 2 -> {
          victim.crash();
          addNode.run();
        }
        case 3 -> living.forEach(node -> node.side = 0);
        default -> victim.pools.forEach(pool -> pool.demand(random.nextInt(2) * slots));
      }
    }
    fleet.forEach(node -> node.side = 0);
    time.run(nodes > 50 ? 6000 : 20_000);
    return new Result(
        server.peak,
        fleet.stream()
            .filter(node -> !node.crashed)
            .flatMap(node -> node.pools.stream())
            .mapToLong(SimulatedNode.SimulatedPool::starvedMillis)
            .max()
            .orElseThrow());
  }

  @ParameterizedTest
  @CsvSource({"3, 2, 30, 20", "5, 20, 8, 5", "6, 2, 3, 5", "52, 200, 150, 1"})
  void theLimitHoldsAndNobodyStarves(int nodes, int pools, int slots, int seeds) {
    for (long seed = 0; seed < seeds * Long.getLong("times", 1); seed++) {
      Result result = simulate(seed, nodes, pools, slots, Census::new);
      assertThat(result.peak).as("seed %d", seed).isBetween(slots / 2, slots);
      assertThat(result.starvedMillis).as("seed %d", seed).isLessThan(10_000);
    }
  }

  @Test
  @EnabledIfSystemProperty(
      named = "times",
      matches = ".+",
      disabledReason = "it takes most of a minute")
  void soTooWithAHundredNodesAndAThousandPools() {
    theLimitHoldsAndNobodyStarves(100, 1000, 600, 1);
  }

  /** Counts only the tickets that are there now. */
  private static final class TicketsOnly extends Census {
    @Override
    Count take(Fence.Reading reading, Set<Integer> notedBefore, List<Claim> claims) {
      return new Census().take(reading, Set.of(), claims);
    }
  }

  @Test
  void withoutTheCensusTheLimitBreaks() {
    assertThat(
            LongStream.range(0, 20)
                .anyMatch(seed -> simulate(seed, 3, 2, 30, TicketsOnly::new).peak > 30))
        .isTrue();
  }
}
