package io.pgfleet.endpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Replicas;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Watch;
import io.pgfleet.fixture.Wire;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Where reads run, and that nothing that goes wrong on a standby reaches a client. */
class StandbyReadsIT {
  private static final String SCHEMA =
      """
      create table latest as select 0 n;
      create unlogged table scratch as select 7 n;
      create view here as select inet_server_port() port, current_user::text who, current_setting('work_mem') mem;
      create function nap(float8) returns void language internal stable as 'pg_sleep';
      create function in_recovery() returns bool language internal stable as 'pg_is_in_recovery';
      create view waits as select nap(600 * in_recovery()::int)::text || inet_server_port() port from latest;
      grant all on latest, scratch, here, waits to public;
      create role reader; grant reader to alice""";

  private static Replicas servers;
  private static Postgres standby;
  private static Pooler node;

  @RegisterExtension
  static final SharedFixture FIXTURE =
      new SharedFixture(
          owner -> {
            servers = owner.own(new Replicas(2, SCHEMA));
            standby = servers.standbys.get(0);
            String pair =
                "host=127.0.0.1,127.0.0.1 dbname=postgres port=%d,%d"
                    .formatted(servers.primary.port(), standby.port());
            node =
                owner.own(
                    Pooler.start(
                        """
            [databases]
            app = %1$s
            both = %2$s connection_budget=6
            off = %1$s standby_reads=off target_session_attrs=read-write
            recent = %1$s target_session_attrs=prefer-standby max_standby_lag=0.3
            [pgfleet]
            standby_reads = consistent
            standby_wait = 0.5
            health_check_user = health
            health_check_interval = 0.1
            """
                            .formatted(pair, servers.entry())));
          });

  private static String port(Postgres server) {
    return String.valueOf(server.port());
  }

  private static String where(Wire client) {
    return client.value("select port from here");
  }

  private static void awaitOn(Postgres server, Wire client) {
    await()
        .untilAsserted(
            () ->
                assertThat(where(client))
                    .as(node.console("SHOW FLEET ENDPOINTS").toString())
                    .isEqualTo(port(server)));
  }

  private static Wire onStandby() {
    Wire client = Wire.open(node, "app");
    awaitOn(standby, client);
    return client;
  }

  private static Map<String, String> endpoint(String database) {
    return node.console("SHOW FLEET ENDPOINTS").stream()
        .filter(
            row ->
                row.get("database").equals(database)
                    && row.get("addr").endsWith(":" + standby.port()))
        .findFirst()
        .orElseThrow();
  }

  private static String write() {
    return servers.primary.admin("postgres", "update latest set n = n + 1 returning n");
  }

  @Test
  void onlyPlainReadsGoThereWithTheirSettingsRoleAndStatements() {
    try (Wire client = onStandby();
        Wire other = Wire.open(node, "off")) {
      assertThat(where(other)).isEqualTo(port(servers.primary));
      assertThat(client.value("select pg_is_in_recovery()")).isEqualTo("f");
      assertThat(client.value("select setting from pg_settings where name = 'port'"))
          .isEqualTo(port(servers.primary));
      client.query("begin");
      assertThat(where(client)).isEqualTo(port(servers.primary));
      client.query("set work_mem = '77kB'; set role reader; commit");
      client.ask(new Script().parse("s", "select * from here where $1").sync());
      await()
          .untilAsserted(
              () ->
                  assertThat(client.ask(new Script().run("s", "t").sync()))
                      .containsExactly(
                          "2", "D " + standby.port() + "|reader|77kB", "C SELECT 1", "Z I"));

      client.query("select pg_advisory_lock(5)");
      assertThat(where(client)).isEqualTo(port(servers.primary));
      assertThat(Long.parseLong(endpoint("app").get("reads"))).isPositive();
    }
  }

  @Test
  void aPausedStandbyServesNothingNewerAndIsNotWaitedFor() {
    try (Wire client = onStandby();
        Wire recent = Wire.open(node, "recent")) {
      awaitOn(standby, recent);
      standby.admin("postgres", "select pg_wal_replay_pause()");
      await()
          .until(
              () ->
                  standby
                      .admin("postgres", "select pg_get_wal_replay_pause_state()")
                      .equals("paused"));
      String written = write();
      await()
          .until(
              () -> {
                assertThat(client.value("select n from latest")).isEqualTo(written);
                return Sql.sum(node.console("SHOW READS"), "primary_lagging") > 0;
              });
      awaitOn(servers.primary, recent);
      assertThat(Long.parseLong(endpoint("recent").get("lag_ms"))).isGreaterThan(300);
      assertThat(endpoint("recent").get("not_used_because")).contains("max_standby_lag");

      standby.admin("postgres", "select pg_wal_replay_resume()");
      awaitOn(standby, client);
      awaitOn(standby, recent);
      await().until(() -> "0".equals(endpoint("app").get("lag_ms")));
    }
  }

  @Test
  void whatAStandbyCannotAnswerThePrimaryDoes() {
    try (Wire client = onStandby()) {
      assertThat(client.value("select n from scratch")).isEqualTo("7");
      assertThat(client.query("select repeat('x', 1000) from generate_series(1, 500)"))
          .hasSize(503);
      assertThat(client.query("select 1 / n from generate_series(0, 0) n"))
          .endsWith("E 22012", "Z I");
    }
  }

  @Test
  void aSerializableClientStaysOnThePrimaryWithoutTryingAStandby() {
    try (Wire client = onStandby();
        Wire fromStart =
            Wire.open(node, "app", "options", "-c default_transaction_isolation=SERIALIZABLE")) {
      List<Map<String, String>> before = node.console("SHOW READS");
      client.query("set default_transaction_isolation = serializable");
      for (int i = 0; i < 3; i++) {
        assertThat(where(client)).isEqualTo(port(servers.primary));
        assertThat(where(fromStart)).isEqualTo(port(servers.primary));
      }
      List<Map<String, String>> after = node.console("SHOW READS");
      assertThat(Sql.sum(after, "taken_back")).isEqualTo(Sql.sum(before, "taken_back"));
      assertThat(Sql.sum(after, "primary_trouble")).isEqualTo(Sql.sum(before, "primary_trouble"));
      assertThat(Sql.sum(after, "primary_serializable")).isPositive();
    }
    onStandby().close();
  }

  /**
   * Sends a read that sleeps on the standby alone. A lock would not do: a shutdown may end its
   * holder first, and the read then succeeds there.
   */
  private static void block(Wire client) {
    await()
        .until(
            () -> {
              client.send(new Script().query("select port from waits"));
              await().until(() -> isAsleep() || client.socket().getInputStream().available() > 0);
              return isAsleep() || client.until("Z", 1).isEmpty();
            });
  }

  private static boolean isAsleep() {
    return standby
        .admin(
            "postgres", "select exists (select from pg_stat_activity where wait_event = 'PgSleep')")
        .equals("t");
  }

  @Test
  void aReadThatIsStoppedThereDoesNotStartAgainOnThePrimary() {
    String sleeper = "(pid) from pg_stat_activity where wait_event = 'PgSleep'";
    try (Wire client = onStandby()) {
      block(client);
      standby.admin("postgres", "select pg_cancel_backend" + sleeper);
      assertThat(client.until("Z", 1)).endsWith("E 57014", "Z I");

      client.query("set statement_timeout = 200");
      await().until(() -> client.query("select port from waits").contains("E 57014"));

      client.query("reset statement_timeout");
      block(client);
      String end = "select pg_terminate_backend" + sleeper + " and now() - query_start > '1 s'";
      await().until(() -> standby.admin("postgres", end) != null);
      assertThat(client.until("Z", 1)).containsExactly("E 57P01", "closed");
    }
  }

  @Test
  void aClientsFirstReadGoesThereToo() {
    onStandby().close();
    long troubled = Sql.sum(node.console("SHOW READS"), "primary_trouble");
    AtomicInteger serial = new AtomicInteger();
    await()
        .until(
            () -> {
              try (Wire fresh =
                  Wire.open(node, "app", "application_name", "new" + serial.incrementAndGet())) {
                return where(fresh).equals(port(standby));
              }
            });
    assertThat(Sql.sum(node.console("SHOW READS"), "primary_trouble")).isEqualTo(troubled);
  }

  @Test
  void aCancelReachesTheStandby() {
    try (Wire client = onStandby()) {
      block(client);
      client.cancel();
      assertThat(client.until("Z", 1)).endsWith("E 57014", "Z I");
      await().until(() -> !isAsleep());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"conflict", "crash", "stop"})
  void aReadThatIsUnderWayThereIsTakenBack(String trouble) {
    Replicas.set(standby, "max_standby_streaming_delay", "0");
    try (Wire client = onStandby()) {
      block(client);
      if (trouble.equals("conflict")) {
        servers.primary.admin("postgres", "begin; lock latest; update latest set n = n; commit");
      } else {
        standby.control(trouble).start();
      }
      assertThat(client.until("Z", 1))
          .contains("D " + servers.primary.port())
          .noneMatch(reply -> reply.startsWith("E"));
      awaitOn(standby, client);
    }
  }

  @Test
  void readsSpreadOverTheStandbysWithinEachOnesBudget() {
    Set<String> ports = ConcurrentHashMap.newKeySet();
    try (Watch watch = new Watch(servers.standbys.get(1), "postgres");
        Load load =
            new Load()
                .add(
                    12,
                    () -> node.connect("both", "alice"),
                    connection -> ports.add(Sql.value(connection, "select port from here")))) {
      await()
          .until(
              () ->
                  ports.containsAll(servers.standbys.stream().map(StandbyReadsIT::port).toList()));
      assertThat(load.awaitRounds(500).errors()).isEmpty();
      // With the health connection.
      assertThat(watch.peak()).isBetween(2, 7);
      assertThat(Sql.column(node.console("SHOW FLEET BUDGET"), "fenced"))
          .containsExactly("1", "1", "1");
    } catch (Exception e) {
      throw new AssertionError(e);
    }
  }

  @Test
  void pauseAndReconnectCoverItsConnections() {
    String backends =
        "select coalesce(string_agg(pid::text, ','), '') from pg_stat_activity where usename = 'alice'";
    try (Wire client = onStandby()) {
      assertThat(Sql.column(node.console("SHOW SERVERS"), "port")).contains(port(standby));
      node.console("RECONNECT");
      await().until(() -> standby.admin("postgres", backends).isEmpty());
      awaitOn(standby, client);
      node.console("PAUSE");
      await().until(() -> standby.admin("postgres", backends).isEmpty());
      client.send(new Script().query("select 1"));
      node.awaitPools("cl_waiting", 1);
      node.console("RESUME");
      assertThat(client.until("Z", 1)).contains("D 1");
      awaitOn(standby, client);
    }
  }

  @Test
  void aPrimaryThatRefusesTheProbeKeepsItsReadsAndSaysWhy() {
    try (Replicas own =
            new Replicas(
                1,
                SCHEMA + "; revoke execute on function pg_current_wal_insert_lsn() from public");
        Pooler refused =
            Pooler.start(
                "[databases]\napp = "
                    + own.entry()
                    + " standby_reads=consistent\n[pgfleet]\nhealth_check_user = health");
        Wire client = Wire.open(refused, "app")) {
      await()
          .until(
              () -> {
                assertThat(where(client)).isEqualTo(port(own.primary));
                return refused
                    .log()
                    .contains("permission denied for function pg_current_wal_insert_lsn");
              });
      assertThat(refused.console("SHOW FLEET ENDPOINTS").toString())
          .contains("permission denied for function pg_current_wal_insert_lsn");
    }
  }
}
