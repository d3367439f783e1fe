package io.pgfleet.fleet;

import static io.pgfleet.node.OneLoop.on;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.budget.FenceLiveness;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.node.OneLoop;
import io.vertx.core.Vertx;
import io.vertx.junit5.ProvidedBy;
import io.vertx.junit5.VertxExtension;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(VertxExtension.class)
class FleetStartupTest {
  @Test
  void aFleetOfOneJoinsCatchesUpAndTakesAPush(@ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    ControlLoop control = new ControlLoop(vertx.getOrCreateContext());
    Fleet fleet = new Fleet(control, 7, "alone");
    Rollouts rollouts = on(vertx, () -> new Rollouts(fleet, new MemoryRolloutTarget()));
    FleetStartup startup = new FleetStartup(control, fleet, rollouts);
    on(vertx, () -> startup.join(null, FenceLiveness.NONE).compose(joined -> startup.caughtUp()))
        .await();

    Generation.Content content = new Generation.Content(false, List.of());
    Rollouts.Outcome outcome =
        on(vertx, () -> rollouts.push(content, List.of(), "me", 1, Rollouts.Manner.PLAIN)).await();

    assertThat(outcome.results()).containsOnlyKeys("alone");
    Member self = on(vertx, () -> fleet.members().get(0));
    assertThat(self.facts().getLong("generation")).isEqualTo(1);
  }
}
