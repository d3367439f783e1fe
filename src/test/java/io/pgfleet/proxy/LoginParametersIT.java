package io.pgfleet.proxy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Wire;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A login is told what the server would tell it now. */
class LoginParametersIT {
  @Test
  void aPromotionAndAReloadReachNewLoginsAndConnectedClients() {
    try (Postgres primary = Postgres.create();
        Postgres standby = primary.start().stop().standby().start();
        Pooler node = Pooler.start("[databases]\napp = " + standby.entry("postgres"));
        Wire a = Wire.open(node, "app");
        Wire b = Wire.open(node, "app")) {
      assertThat(welcome(node)).contains("S in_hot_standby on");
      assertThat(a.query("listen bell")).containsExactly("E 25006", "Z I");
      standby.control("promote");
      assertThat(welcome(node)).contains("S in_hot_standby off");
      for (Wire client : List.of(a, b)) {
        assertThat(client.query("select 1")).endsWith("S in_hot_standby off", "Z I");
        assertThat(client.query("select 1")).endsWith("C SELECT 1", "Z I");
      }

      standby.admin("postgres", "alter system set timezone = 'Europe/Oslo'");
      standby.admin("postgres", "alter system set default_transaction_read_only = on");
      standby.admin("postgres", "select pg_reload_conf()");
      await()
          .untilAsserted(
              () ->
                  assertThat(welcome(node))
                      .contains("S default_transaction_read_only on", "S TimeZone Europe/Oslo"));

      standby.stop().install("standby.signal", "");
      assertThat(welcome(node)).as("while the server is down").endsWith("Z I");
      standby.start();
      await().untilAsserted(() -> assertThat(welcome(node)).contains("S in_hot_standby on"));
    }
  }

  private static List<String> welcome(Pooler node) {
    try (Wire client = Wire.open(node, "app")) {
      return client.welcome();
    }
  }
}
