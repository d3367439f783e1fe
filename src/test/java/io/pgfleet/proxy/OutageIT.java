package io.pgfleet.proxy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Wire;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import org.junit.jupiter.api.Test;

class OutageIT {
  @Test
  void clientsLearnWhyTheServerIsAwayAndThePoolRecoversByItself() {
    try (Postgres server = Postgres.create().start();
        Pooler node = Pooler.start("[databases]\napp = " + server.entry("postgres"));
        Wire idle = Wire.open(node, "app");
        Wire busy = Wire.open(node, "app")) {
      busy.query("begin; select 1");
      server.stop();
      assertThat(busy.query("commit")).containsExactly("E 40001", "Z I");

      node.console("SET server_login_retry = 600");
      idle.send(new Script().query("select 1"));
      node.awaitLog("connect failed");
      await()
          .untilAsserted(
              () ->
                  assertThatThrownBy(() -> Sql.value(node.app("socketTimeout", "2"), "select 1"))
                      .hasMessageContaining("server login has been failing")
                      .hasMessageContaining("Connection refused"));

      node.console("SET server_login_retry = 0.1");
      server.start();
      assertThat(idle.until("Z", 1)).contains("D 1");

      server.admin("postgres", "alter role bob nologin");
      assertThatThrownBy(() -> node.ask("select 1", "bob"))
          .hasMessageContaining("role \"bob\" is not permitted to log in");
      server.admin("postgres", "alter role bob login");
      await()
          .ignoreExceptionsMatching(
              refusal ->
                  refusal.getMessage().contains("server login has been failing, cached error"))
          .until(() -> node.ask("select 1", "bob").equals("1"));
    }
  }

  @Test
  void theNodesOwnLookAtAStoppedServerFailsNoClient() {
    try (Postgres server = Postgres.create().start();
        Pooler node =
            Pooler.start(
                "server_login_retry = 600\n[databases]\napp = " + server.entry("postgres"));
        Wire idle = Wire.open(node, "app");
        Wire busy = Wire.open(node, "app")) {
      busy.query("begin; select 1");
      server.stop();
      assertThat(busy.query("commit")).containsExactly("E 40001", "Z I");
      server.start();
      assertThat(idle.value("select 1")).isEqualTo("1");
    }
  }

  @Test
  void aRepeatedBeginWaitsWhileOtherClientsAreRefused() {
    try (Postgres server = Postgres.create().start();
        Pooler node =
            Pooler.start(
                "server_login_retry = 600\n[databases]\napp = " + server.entry("postgres"));
        Wire begun = Wire.open(node, "app")) {
      begun.query("begin");
      server.stop();
      await()
          .untilAsserted(
              () ->
                  assertThatThrownBy(() -> Sql.value(node.app("socketTimeout", "2"), "select 1"))
                      .hasMessageContaining("server login has been failing"));
      begun.send(new Script().query("select 1"));
      server.start();
      node.console("SET server_login_retry = 0.1");
      assertThat(begun.until("Z", 1)).contains("D 1").endsWith("Z T");
    }
  }

  @Test
  void aServerThatNeverAnswersIsGivenUpOn() throws IOException {
    try (ServerSocket silent =
            new ServerSocket(Scratch.port(), 50, InetAddress.getLoopbackAddress());
        Pooler node =
            Pooler.start(
                "server_connect_timeout = 0.3\nquery_wait_timeout = 2\n[databases]\napp = host=127.0.0.1 port="
                    + silent.getLocalPort())) {
      assertThatThrownBy(() -> node.ask("select 1", "alice"))
          .hasMessageContaining("connect timeout");
    }
  }

  @Test
  void theHealthConnectionLeavesNoSilentSocketOnAServerWithoutTls() {
    Shell.require("ss");
    try (Postgres server = Postgres.create().start();
        Pooler node =
            Pooler.start(
                "[pgfleet]\nconnection_budget = 5\nhealth_check_user = health\n[databases]\napp = "
                    + server.entry("postgres"))) {
      node.awaitLog("fenced = 1");
      assertThat(node.ask("select 1", "alice")).isEqualTo("1");
      // One that was left would keep the server from stopping for a minute. Ours are the health
      // connection and the pooled ones.
      await()
          .atMost(Duration.ofSeconds(20))
          .until(
              () ->
                  Shell.run("ss", "-Htn", "state", "established", "dport", "=", ":" + server.port())
                          .ok()
                          .lines()
                          .count()
                      == 1 + node.console("SHOW SERVERS").size());
    }
  }
}
