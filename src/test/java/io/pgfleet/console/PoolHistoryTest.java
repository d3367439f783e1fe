package io.pgfleet.console;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.pool.Pool;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class PoolHistoryTest {
  private final PoolHistory history = new PoolHistory();

  private static PoolSample pool(int demand) {
    return new PoolSample(
        new Pool.Key("db" + demand, "alice"), demand, 1, 0, 0, 0, null, null, null);
  }

  private static String demand(Pool.Key pool, long last, PoolHistory... nodes) {
    return PoolHistory.sum(
            Stream.of(nodes).map(node -> new JsonObject(node.read(pool, last).encode())).toList(),
            last)
        .getJsonArray("demand")
        .encode();
  }

  @Test
  void aStepThatANodeMissedIsAGapUnlessItHadNotStarted() {
    PoolHistory late = new PoolHistory();
    LongStream.of(10, 11, 12, 13)
        .forEach(step -> history.add(List.of(pool(2)), 1, step * PoolHistory.STEP_MILLIS));
    LongStream.of(11, 13)
        .forEach(step -> late.add(List.of(pool(5)), 1, step * PoolHistory.STEP_MILLIS));
    history.add(List.of(pool(1)), 1, 13 * PoolHistory.STEP_MILLIS + 1);
    assertThat(demand(null, 13, history, late)).isEqualTo("[2,7,null,7]");
    assertThat(demand(pool(5).key(), 13, history, late)).isEqualTo("[0,5,null,5]");
  }

  @Test
  void thePastIsPartialAfterANodeHasRestartedButNotAfterOneHasJoined() {
    PoolHistory alone = new PoolHistory();
    PoolHistory late = new PoolHistory();
    for (long step = 10; step <= 20; step++) {
      history.add(List.of(), step == 15 ? 1 : 2, step * PoolHistory.STEP_MILLIS);
      alone.add(List.of(), step < 17 ? 1 : 2, step * PoolHistory.STEP_MILLIS);
    }
    late.add(List.of(), 2, 17 * PoolHistory.STEP_MILLIS);
    assertThat(
            PoolHistory.sum(List.of(history.read(null, 20), late.read(null, 20)), 20)
                .getLong("partial_until_ms"))
        .isEqualTo(15 * PoolHistory.STEP_MILLIS);
    assertThat(
            PoolHistory.sum(List.of(alone.read(null, 20), late.read(null, 20)), 20)
                .getLong("partial_until_ms"))
        .isNull();
  }

  @Test
  void itKeepsFifteenMinutesOfTheBusiestPools() {
    List<PoolSample> pools =
        IntStream.rangeClosed(1, PoolHistory.MAX_POOLS + 1)
            .mapToObj(PoolHistoryTest::pool)
            .toList();
    LongStream.rangeClosed(1, 1000)
        .forEach(step -> history.add(pools, 1, step * PoolHistory.STEP_MILLIS));
    assertThat(demand(pool(2).key(), 1000, history).split(","))
        .hasSize(PoolHistory.STEPS)
        .doesNotContain("null");
    assertThat(demand(pool(1).key(), 1000, history)).doesNotContainPattern("\\d");
    assertThat(demand(null, 500, history)).doesNotContainPattern("\\d");
  }
}
