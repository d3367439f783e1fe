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
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(VertxExtension.class)
class HealthVerticleIT {
  private final HealthLogin server = new HealthLogin();

  @Test
  void itKeepsCheckingAServerAndClosesItsSessionWhenUndeployed(
      @ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    List<Boolean> changes = new CopyOnWriteArrayList<>();
    HealthVerticle verticle =
        new HealthVerticle(
            server::login,
            address -> new PasswordAttempts(server.login()::secret, () -> null),
            changes::add);
    String id = vertx.deployVerticle(verticle).await();
    on(
        vertx,
        () -> {
          verticle.health().watch(List.of(server.address()), Duration.ofMillis(50), false);
          return true;
        });
    await().until(() -> changes.contains(false));
    assertThat(on(vertx, () -> verticle.health().finding(server.address()).isHealthy())).isTrue();

    String lastAsked = "select max(query_start) from pg_stat_activity where datname = '%s'";
    String before = server.ask(lastAsked);
    await().until(() -> !server.ask(lastAsked).equals(before));

    vertx.undeploy(id).await();
    await().until(() -> server.sessions().equals("0"));
  }
}
