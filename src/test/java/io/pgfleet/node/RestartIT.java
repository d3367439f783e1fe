package io.pgfleet.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Wire;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.commons.lang3.StringUtils;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A node is replaced by a new process on the same host, with one command. */
class RestartIT {
  private final String database = Postgres.shared().newDatabase();
  private final int http = Scratch.port();
  private final List<ProcessHandle> successors = new ArrayList<>();

  @AfterEach
  void endSuccessors() {
    successors.forEach(ProcessHandle::destroyForcibly);
  }

  private String ini(String entry) {
    return "[databases]\napp = %s\n[pgbouncer]\nso_reuseport = 1\nserver_connect_timeout = 5\n[pgfleet]\ndrain_patience = 600\n"
        .formatted(entry);
  }

  private ProcessHandle restart(Pooler node) {
    String said = node.tool("restart").ok();
    ProcessHandle successor =
        ProcessHandle.of(Long.parseLong(StringUtils.getDigits(said))).orElseThrow();
    successors.add(successor);
    return successor;
  }

  private int readiness() throws IOException {
    HttpURLConnection request =
        (HttpURLConnection)
            URI.create("http://127.0.0.1:" + http + "/readyz").toURL().openConnection();
    request.setRequestProperty("Connection", "close");
    return request.getResponseCode();
  }

  private static String overSocket(Pooler node, String command) {
    return Shell.run(
            node.libpq("pgbouncer", "admin"),
            "",
            "psql",
            "-XAt",
            "-h",
            node.folder(),
            "-p",
            node.port(),
            "-c",
            command)
        .ok();
  }

  @Slow
  @Test
  void theNewNodeTakesEveryPortAndTheOldOneStaysAMemberUntilItsClientsLeave() throws IOException {
    try (Nodes fleet = new Nodes(2, ini(Postgres.shared().entry(database))).withDefaultStateDir()) {
      Path pidFile = fleet.get(0).folder().resolve("pid");
      Pooler node =
          fleet
              .get(0)
              .environment(
                  "PGFLEET_CLUSTER_LISTEN",
                  "127.0.0.1:%d,127.0.0.1:%d".formatted(fleet.clusterPort(0), Scratch.port()))
              .environment("PGFLEET_HTTP_LISTEN", "127.0.0.1:" + http)
              .environment("PGFLEET_PIDFILE", pidFile.toString());
      fleet.start();
      ProcessHandle second;
      try (Wire kept = Wire.open(node, "app")) {
        second = restart(node);
        await()
            .untilAsserted(
                () ->
                    assertThat(Sql.column(fleet.get(1).console("SHOW FLEET NODES"), "state"))
                        .containsExactly("draining", "up", "up"));
        for (int i = 0; i < 20; i++) {
          assertThat(readiness()).isEqualTo(200);
        }
        fleet.get(1).console("FLEET SET default_pool_size = 7");
        kept.send(new Script().query("select pg_sleep(600)"));
        Postgres.shared().awaitSleepers(database, 1);
        kept.cancel();
        assertThat(kept.until("Z", 1)).endsWith("E 57014", "Z I");
      }
      assertThat(node.exitStatus()).isZero();
      assertThat(pidFile).hasContent(String.valueOf(second.pid()));
      assertThat(overSocket(node, "SHOW FLEET NODES")).contains("n0-b|");

      restart(node);
      await().until(() -> second.info().command().isEmpty());
      assertThat(Sql.column(node.console("SHOW FLEET NODES"), "node")).containsExactly("n0", "n1");
      assertThat(overSocket(node, "SHOW CONFIG")).contains("default_pool_size|7|");
      assertThat(Sql.column(node.console("SHOW FLEET PROBLEMS"), "kind")).isEmpty();
      assertThat(readiness()).isEqualTo(200);
    }
  }

  @Slow
  @Test
  void theOldNodeGoesOnIfTheNewOneDoesNotBecomeReady() throws IOException {
    String good = ini(Postgres.shared().entry(database));
    try (Pooler node =
        new Pooler(good).environment("PGFLEET_HTTP_LISTEN", "127.0.0.1:" + http).start()) {
      node.configure(good + "no_such_setting = 1");
      assertThat(node.tool("restart").output()).contains("the old node goes on", "no_such_setting");
      node.configure(ini("host=127.0.0.1 port=" + Scratch.port()));
      assertThat(node.tool("restart").output()).contains("has not reached a server");
      node.configure(good).console("PAUSE app");
      assertThat(node.tool("restart").output()).contains("paused or disabled");
      node.console("RESUME app");
      assertThat(node.ask("select 1", "alice")).isEqualTo("1");
      assertThat(overSocket(node, "SHOW VERSION")).contains("pgfleet");
      assertThat(readiness()).isEqualTo(200);
    }
  }

  @Test
  void aNodeThatCannotShareItsPortsSaysSo() {
    try (Pooler node = Pooler.serving(database, "")) {
      Shell.Result refused = node.tool("restart");
      assertThat(refused.status()).isOne();
      assertThat(refused.output()).contains("so_reuseport = 1");
    }
  }
}
