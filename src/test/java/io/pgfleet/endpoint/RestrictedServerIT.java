package io.pgfleet.endpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Wire;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A primary and its standby withhold from the health role what managed and hardened servers do. */
class RestrictedServerIT {

  private static Postgres primary;
  private static Postgres standby;
  private static Pooler node;

  @BeforeAll
  static void start() {
    primary = Postgres.create();
    standby = primary.standby().at("127.0.0.2", primary.port());
    primary.start();
    standby.start();
    primary.admin("postgres", "create database app");
    node =
        Pooler.start(
            """
            [pgfleet]
            health_check_user = health
            health_check_interval = 0.1
            connection_budget = 5
            [databases]
            app = host=127.0.0.2,127.0.0.1 port=%d target_session_attrs=read-write
            """
                .formatted(primary.port()));
  }

  @AfterAll
  static void stop() {
    standby.close();
    primary.close();
    node.close();
  }

  /** Makes a change, and has both servers' health sessions begin anew under it. */
  private static void change(String sql) {
    primary.admin("postgres", sql);
    String position = primary.admin("postgres", "select pg_current_wal_flush_lsn()");
    await()
        .until(
            () ->
                standby
                    .admin("app", "select pg_last_wal_replay_lsn() >= '" + position + "'")
                    .equals("t"));
    for (Postgres server : List.of(primary, standby)) {
      String since = server.admin("app", "select now()");
      String ending =
          "select count(pg_terminate_backend(pid)) from pg_stat_activity where usename = 'health' and backend_start <= '%s'";
      String checking =
          "select count(*) from pg_stat_activity where usename = 'health' and backend_start > '%s' and query_start > backend_start + '0.15 s'";
      await()
          .until(
              () ->
                  server.admin("app", ending.formatted(since)).equals("0")
                      && server.admin("app", checking.formatted(since)).equals("1"));
    }
  }

  private static void assertServed(String missing, String fenced) {
    await()
        .untilAsserted(
            () ->
                assertThat(node.console("SHOW FLEET ENDPOINTS"))
                    .map(
                        row ->
                            row.get("role")
                                + " "
                                + row.get("healthy")
                                + " "
                                + row.get("in_use")
                                + " "
                                + row.get("missing"))
                    .containsExactly("primary 1 1 " + missing, "standby 1 0 " + missing));
    assertThat(node.ask("show transaction_read_only", "alice")).isEqualTo("off");
    await()
        .untilAsserted(
            () ->
                assertThat(Sql.column(node.console("SHOW FLEET BUDGET"), "fenced"))
                    .containsOnly(fenced));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          execute on function pg_current_wal_lsn       | timeline          | 1
          execute on function pg_walfile_name          | timeline          | 1
          execute on function pg_control_system        | system_identifier | 1
          execute on function pg_control_checkpoint    | ''                | 1
          execute on function pg_postmaster_start_time | start_time        | 1
          execute on function pg_is_in_recovery        | recovery_state    | 1
          execute on function pg_stat_get_activity     | activity          | 1
          select on pg_settings                        | read_only_default | 1
          select on pg_locks                           | locks             | 0
          """)
  void whatIsRefusedIsNamedAndClientsAreServed(String privilege, String missing, String fenced) {
    try {
      change("revoke " + privilege + " from public");
      assertServed(missing, fenced);
      assertThat(node.log().contains("gives no " + missing + " (permission denied"))
          .isEqualTo(!missing.isEmpty());
    } finally {
      primary.admin("postgres", "grant " + privilege + " to public");
    }
  }

  @Test
  void aGrantIsNoticedWithoutANewLogin() {
    change("revoke execute on function pg_current_wal_lsn from public");
    primary.admin("postgres", "grant execute on function pg_current_wal_lsn to public");
    assertServed("", "1");
  }

  @ParameterizedTest
  @ValueSource(strings = {"role health", "role health in database postgres", "database postgres"})
  void theHealthRolesDefaultsSayNothingOfTheServer(String scope) {
    try {
      change(
          """
          alter %1$s set default_transaction_read_only = on;
          alter %1$s set default_transaction_isolation = serializable;
          alter %1$s set default_transaction_deferrable = on;
          alter %1$s set exit_on_error = on;
          alter %1$s set search_path = '';
          alter %1$s set extra_float_digits = -15"""
              .formatted(scope));
      assertServed("read_only_default", "1");
    } finally {
      primary.admin("app", "alter " + scope + " reset all");
    }
  }

  @Test
  void aServerThatIsReadOnlyForEveryoneIsNotUsed() {
    change("select 1");
    primary.admin("app", "alter system set default_transaction_read_only = on");
    try {
      primary.admin("app", "select pg_reload_conf()");
      await()
          .untilAsserted(
              () ->
                  assertThat(Sql.column(node.console("SHOW FLEET ENDPOINTS"), "in_use"))
                      .containsOnly("0"));
    } finally {
      primary.admin("app", "alter system reset default_transaction_read_only");
      primary.admin("app", "select pg_reload_conf()");
    }
    assertServed("", "1");
  }

  @Test
  void pooledConnectionsAskForAllThatTheVersionHas() {
    boolean hasCheck = primary.version() >= 14;
    assertThat(
            node.ask(
                "select string_agg(name, ' ' order by name) from pg_settings where source = 'client' and name ~ '^tcp_|check_interval'",
                "alice"))
        .isEqualTo(
            (hasCheck ? "client_connection_check_interval " : "")
                + "tcp_keepalives_count tcp_keepalives_idle tcp_keepalives_interval tcp_user_timeout");
    assertThat(node.log().contains("refuses client_connection_check_interval: a dead node's"))
        .isEqualTo(!hasCheck);
  }

  /** How much a node must read to open a window differs from one connection to the next. */
  @Test
  @Slow
  void clientsThatStopReadingOutlastTheUserTimeout() {
    try (Wire first = Wire.open(node, "app");
        Wire second = Wire.open(node, "app");
        Wire third = Wire.open(node, "app")) {
      List<Wire> clients = List.of(first, second, third);
      for (Wire client : clients) {
        client.send(new Script().query("select repeat('x', 100000) from generate_series(1, 1000)"));
      }
      String running =
          "select count(*) from pg_stat_activity where query like 'select repeat%' and state = 'active'";
      await().until(() -> primary.admin("app", running).equals("3"));
      await()
          .during(Duration.ofSeconds(20))
          .atMost(Duration.ofSeconds(30))
          .until(() -> primary.admin("app", running).equals("3"));
      for (Wire client : clients) {
        assertThat(client.until("Z", 1).stream().filter(reply -> !reply.startsWith("D")))
            .contains("C SELECT 1000");
      }
    }
  }
}
