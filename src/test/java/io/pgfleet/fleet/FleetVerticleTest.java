package io.pgfleet.fleet;

import static io.pgfleet.node.OneLoop.on;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.node.OneLoop;
import io.vertx.core.Vertx;
import io.vertx.junit5.ProvidedBy;
import io.vertx.junit5.VertxExtension;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(VertxExtension.class)
class FleetVerticleTest {
  @Test
  void aFleetOfOneJoinsCatchesUpAndTakesAPush(@ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    FleetVerticle verticle = new FleetVerticle(7, "alone");
    String id = vertx.deployVerticle(verticle).await();
    on(
            vertx,
            () -> {
              verticle.rollOutTo(new MemoryRolloutTarget());
              return verticle.join(null).compose(joined -> verticle.caughtUp());
            })
        .await();

    Generation.Content content = new Generation.Content(false, List.of());
    Rollouts.Outcome outcome =
        on(
                vertx,
                () -> verticle.rollouts().push(content, List.of(), "me", 1, Rollouts.Manner.PLAIN))
            .await();

    assertThat(outcome.results()).containsOnlyKeys("alone");
    Member self = on(vertx, () -> verticle.fleet().members().get(0));
    assertThat(self.facts().getLong("generation")).isEqualTo(1);
    vertx.undeploy(id).await();
  }
}
