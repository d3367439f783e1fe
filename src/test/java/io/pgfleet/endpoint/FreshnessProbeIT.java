package io.pgfleet.endpoint;

import static io.pgfleet.node.OneLoop.on;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.auth.PasswordAttempts;
import io.pgfleet.node.OneLoop;
import io.vertx.core.Vertx;
import io.vertx.junit5.ProvidedBy;
import io.vertx.junit5.VertxExtension;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(VertxExtension.class)
class FreshnessProbeIT {
  private final HealthLogin server = new HealthLogin();

  @Test
  void aPositionCountsOnlyOnTheTimelineThatTheStandbysWereComparedWith(
      @ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    long timeline = Long.parseLong(server.ask("select timeline_id from pg_control_checkpoint()"));
    Health health =
        new Health(
            address ->
                new HealthConnection(
                    vertx,
                    address,
                    server::login,
                    same -> new PasswordAttempts(server.login()::secret, () -> null)),
            System::nanoTime,
            overturns -> {});
    FreshnessProbe same = on(vertx, () -> probe(health, timeline));
    FreshnessProbe other = on(vertx, () -> probe(health, timeline + 1));

    long number = same.ask();
    await().until(() -> same.latest() != null);
    assertThat(same.latest().number()).isEqualTo(number);
    assertThat(same.latest().inserted()).isPositive();

    other.ask();
    await().until(() -> other.failure() != null);
    assertThat(other.failure()).startsWith("it is on timeline " + timeline);
    assertThat(other.latest()).isNull();
  }

  private FreshnessProbe probe(Health health, long timeline) {
    return new FreshnessProbe(
        server.address(),
        new HealthResult(HealthResult.State.UP, false, false, "1", timeline, ""),
        health.lease(server.address()),
        Duration.ofMillis(10),
        null,
        () -> {});
  }
}
