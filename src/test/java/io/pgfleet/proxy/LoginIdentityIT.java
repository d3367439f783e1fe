package io.pgfleet.proxy;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Wire;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A client is served as the user, and by the database, that it was checked for. */
class LoginIdentityIT {
  private static final String LONG_NAME = "d".repeat(63);
  private static Postgres server;
  private static Pooler node;

  @BeforeAll
  static void start() {
    server = Postgres.create("wal_level = logical").at("127.0.0.1", Scratch.port());
    server.install("pg_hba.conf", "host all,replication all all trust\n");
    server.start().admin("postgres", "alter role alice replication");
    server.admin("postgres", "create database " + LONG_NAME);
    node = Pooler.start(ini(""));
  }

  private static String ini(String databases) {
    Path hba =
        Scratch.file(
            """
            host pgbouncer watcher all reject
            host %s all all reject
            host all,replication all all scram-sha-256
            """
                .formatted(LONG_NAME));
    return """
        auth_type = hba
        auth_hba_file = %s
        [pgfleet]
        health_check_user = health
        [databases]
        app = %s
        * = host=127.0.0.1 port=%d
        """
            .formatted(hba, server.entry("postgres"), server.port())
        + databases;
  }

  @AfterAll
  static void stop() {
    node.close();
    server.close();
  }

  private static List<String> logIn(String database, String user, String... parameters) {
    try (Wire client = new Wire(node)) {
      return client
          .write(Wire.startup(Wire.V3_0, database, user, parameters))
          .logIn(Endpoint.password(user));
    }
  }

  @ParameterizedTest
  @CsvSource({
    "USER, postgres",
    "User, postgres",
    "DATABASE, template1",
    "Replication, off",
    "OPTIONS, -c role=postgres"
  })
  void anotherSpellingOfAStartupKeyIsRefusedAsByPostgres(String key, String value) {
    assertThat(logIn("app", "alice", "replication", "database", key, value)).doesNotContain("Z I");
    try (Wire client = Wire.open(node, "app", "replication", "database")) {
      assertThat(client.value("select current_user, current_database()"))
          .isEqualTo("alice|postgres");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"true", "database", "off"})
  void theConsolesRulesHoldWhateverAClientSaysOfReplication(String replication) {
    assertThat(logIn("pgbouncer", "watcher", "replication", replication))
        .endsWith("E 08P01", "closed");
  }

  @Test
  void aTailThatPostgresWouldCutOffGetsNoNamePastItsRule() {
    assertThat(logIn(LONG_NAME + "tail", "alice")).endsWith("E 08P01", "closed");
  }

  @ParameterizedTest
  @ValueSource(strings = {"session", "transaction"})
  void aDatabaseThatIsRemovedServesNobody(String mode) {
    String entry = "[databases]\ngone = pool_mode=" + mode + " " + server.entry("postgres");
    node.reload(entry);
    try (Wire idle = Wire.open(node, "gone");
        Wire working = Wire.open(node, "gone")) {
      idle.query("select 1");
      working.query("begin");
      node.reload("");
      for (Wire client : List.of(idle, working)) {
        assertThat(client.untilClosed()).containsExactly("E 08P01", "closed");
        assertThat(client.lastError()).contains("database removed");
      }
    } finally {
      node.reload(ini(""));
    }
  }

  @Test
  void connectedClientsLoseAForcedUserThatIsTakenAway() {
    node.reload(ini("forced = user=postgres " + server.entry("postgres")));
    try (Wire client = Wire.open(node, "forced")) {
      assertThat(client.value("select current_user")).isEqualTo("postgres");
      node.reload(ini("forced = user=bob " + server.entry("postgres")));
      assertThat(client.value("select current_user")).isEqualTo("bob");
      node.reload(ini("forced = " + server.entry("postgres")));
      assertThat(client.value("select current_user")).isEqualTo("alice");
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "connection_budget=10",
        "connection_budget=3",
        "max_db_connections=3",
        "fleet_pool_size=3",
        "pool_size=3"
      })
  void aReplicationLoginGetsAConnectionBesideAWarmPool(String limit) {
    String name = "warm" + limit.replaceAll("\\W", "");
    node.reload(ini(name + " = " + limit + " " + server.entry("postgres")));
    node.console("RECONNECT");
    List<Wire> clients = Stream.generate(() -> Wire.open(node, name)).limit(3).toList();
    clients.forEach(client -> client.query("begin"));
    clients.forEach(client -> client.query("commit"));
    try (Wire replica = Wire.open(node, name, "replication", "database")) {
      assertThat(replica.query("IDENTIFY_SYSTEM")).contains("C IDENTIFY_SYSTEM");
    }
    clients.forEach(Wire::close);
  }

  @Test
  void theMadeUpProcessIdIsAboveEveryRealOneAndStillCancelsThroughAPeer() {
    try (Pooler first = new Pooler("");
        Pooler second = new Pooler("")) {
      String shared =
          "[databases]\napp = %s\n[peers]\n1 = host=127.0.0.1 port=%d\n2 = host=127.0.0.1 port=%d\n"
              .formatted(server.entry("postgres"), first.port(), second.port());
      first.configure("peer_id = 1\n" + shared).launch();
      second.configure("peer_id = 2\n" + shared).start();
      try (Wire client = Wire.open(first.ready(), "app")) {
        assertThat(ByteBuffer.wrap(client.key()).getInt()).isGreaterThan(1 << 22);
        client.send(new Script().query("select pg_sleep(600)"));
        server.awaitSleepers("postgres", 1);
        Wire.cancel(second, client.key());
        assertThat(client.until("Z", 1)).contains("E 57014");
      }
    }
  }
}
