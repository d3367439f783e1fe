package io.pgfleet.budget;

import static io.pgfleet.node.OneLoop.on;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.auth.PasswordAttempts;
import io.pgfleet.endpoint.Health;
import io.pgfleet.endpoint.HealthConnection;
import io.pgfleet.endpoint.HealthLogin;
import io.pgfleet.node.OneLoop;
import io.vertx.core.Vertx;
import io.vertx.junit5.ProvidedBy;
import io.vertx.junit5.VertxExtension;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(VertxExtension.class)
class BudgetVerticleIT {
  private static final String LOCKS =
      "select count(*) from pg_locks l join pg_database d on d.oid = l.database"
          + " where locktype = 'advisory' and datname = '%s'";

  private final HealthLogin server = new HealthLogin();

  @Test
  void itTakesTheCensusUnaskedAndGivesUpItsTicketsWhenUndeployed(
      @ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    Health health =
        new Health(
            address ->
                new HealthConnection(
                    vertx,
                    address,
                    server::login,
                    same -> new PasswordAttempts(server.login()::secret, () -> null)),
            System::nanoTime,
            changed -> {});
    BudgetVerticle verticle = new BudgetVerticle(7, System::nanoTime, health::lease);
    String id = vertx.deployVerticle(verticle).await();
    BudgetSettings settings = new BudgetSettings(5, false, 0, true, Duration.ofMillis(100), false);
    on(
        vertx,
        () -> {
          verticle.budget().limit(Map.of(server.address(), settings));
          return true;
        });
    await().until(() -> on(vertx, verticle.budget()::claims).stream().anyMatch(Claim::fenced));
    assertThat(on(vertx, verticle.budget()::claims)).singleElement().matches(Claim::fenced);
    assertThat(server.ask(LOCKS)).isEqualTo("1");

    vertx.undeploy(id).await();
    await().until(() -> server.ask(LOCKS).equals("0"));
  }
}
