package io.pgfleet.pool;

import static io.pgfleet.node.OneLoop.on;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.config.Config;
import io.pgfleet.node.OneLoop;
import io.vertx.core.Vertx;
import io.vertx.junit5.ProvidedBy;
import io.vertx.junit5.VertxExtension;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(VertxExtension.class)
class PoolVerticleTest {
  private final SimulatedPools node = new SimulatedPools(1, "pool_size=1 reserve_pool_size=1");

  /** The simulated loops run on the verticle's thread, as the control loop would. */
  private <T> T settled(Vertx vertx, Supplier<T> look) {
    return on(
        vertx,
        () -> {
          node.settle();
          return look.get();
        });
  }

  @Test
  void itsTimerOpensTheReserveAndStopsWhenThePoolIsIdle(
      @ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    SimulatedPools.Client first = node.client("alice", 0).acquire();
    SimulatedPools.Client second = node.client("alice", 0).acquire();
    node.settle();
    PoolVerticle verticle = new PoolVerticle(first.lane.pool().scheduler, () -> 0);
    vertx.deployVerticle(verticle).await();
    assertThat(settled(vertx, () -> second.waiting)).isTrue();

    on(vertx, () -> later(6000));
    await().until(() -> settled(vertx, () -> second.connection != null));

    on(
        vertx,
        () -> {
          first.release();
          second.release();
          return true;
        });
    await().until(() -> settled(vertx, () -> later(200) && !verticle.hasTimer()));
  }

  private boolean later(long millis) {
    node.advance(millis);
    return true;
  }

  @Test
  void eachOfTheMostPoolsIsDeployedWithOneAndUndeployedWithIt(
      @ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    node.deployer = PoolDeployer.on(vertx);
    List<Pool> pools =
        on(
            vertx,
            () ->
                IntStream.range(0, Pools.MAX_POOLS)
                    .mapToObj(n -> node.client("user" + n, 0).lane.pool())
                    .toList());
    await().until(() -> settled(vertx, () -> vertx.deploymentIDs().size() == pools.size()));
    await().until(() -> settled(vertx, () -> pools.stream().allMatch(pool -> pool.resting)));

    settled(
        vertx,
        () -> {
          pools.forEach(Pool::leave);
          node.pools.configure(Config.of("test", List.of()));
          return true;
        });
    await().until(() -> vertx.deploymentIDs().isEmpty());
    assertThat(node.pools.all()).isEmpty();
  }
}
