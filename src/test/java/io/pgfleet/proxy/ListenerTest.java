package io.pgfleet.proxy;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.Section;
import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Wire;
import io.pgfleet.proxy.server.LoadedConfig;
import io.vertx.core.Vertx;
import io.vertx.junit5.VertxExtension;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** The listener alone, with no pools and a console that is only a stand-in. */
@ExtendWith(VertxExtension.class)
class ListenerTest {
  private final int port = Scratch.port();
  private final Endpoint endpoint = () -> port;
  private Proxy proxy;
  private String deployment;

  @BeforeEach
  void deploy(Vertx vertx) {
    proxy = new Proxy(setup("auth_type", "any"), 1, 1, new LoneHost(() -> null));
    Listener listener = proxy.listeners().get(0);
    deployment = vertx.deployVerticle(listener).await();
    listener.listen(io.vertx.core.net.SocketAddress.inetSocketAddress(port, "127.0.0.1")).await();
  }

  private static LoadedConfig setup(String key, String value) {
    return LoadedConfig.of(
        Config.of("test", List.of(new Assignment(Section.PGBOUNCER, key, value, "test"))),
        Map.of(),
        List.of());
  }

  @Test
  void itsOwnTimerEndsALoginThatStalls() {
    proxy.configure(setup("client_login_timeout", "0.1"));
    try (Wire silent = new Wire(endpoint).write(new byte[1])) {
      assertThat(silent.untilClosed()).containsExactly("E 08P01", "closed");
      assertThat(silent.lastError()).contains("client_login_timeout");
    }
  }

  @Test
  void itServesItsClientsUntilItIsUndeployedAndThenCountsNone(Vertx vertx) {
    try (Wire client = Wire.open(endpoint, "pgbouncer")) {
      assertThat(client.query("ECHO")).containsExactly("C ECHO", "Z I");
      assertThat(proxy.clientLimits.ofDatabase("pgbouncer")).isOne();

      vertx.undeploy(deployment).await();

      assertThat(client.untilClosed()).endsWith("closed");
      assertThat(proxy.clientLimits.ofDatabase("pgbouncer")).isZero();
    }
  }
}
