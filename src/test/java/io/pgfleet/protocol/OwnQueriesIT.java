package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Story;
import io.pgfleet.fixture.Wire;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The node's own queries work whatever a client has set or an administrator has revoked. */
class OwnQueriesIT {
  private static final Postgres SERVER = Postgres.shared();

  private final String database = SERVER.newDatabase();
  private Pooler node;

  @BeforeAll
  static void createRole() {
    SERVER.admin("postgres", "create role loader superuser; grant loader to bob");
  }

  private void start(String loaded) {
    SERVER.admin(
        database,
        """
        create table rows (n int); grant all on rows to public; create schema s1;
        create function quiet() returns int language plpgsql as 'begin return 1; end';
        create function set_tenant() returns void language plpgsql as 'begin set app.tenant = 42; end';
        """
            + loaded);
    node =
        Pooler.start(
            "[databases]\none = %1$s pool_size=1 max_db_connections=1\ntwo = %1$s pool_size=2"
                .formatted(SERVER.entry(database)));
  }

  @AfterEach
  void stop() {
    node.close();
  }

  private void both(String user, String pool, Story story, String... startup) {
    Story.both(
        () -> Wire.openAs(user, SERVER, database, startup),
        () -> Wire.openAs(user, node, pool, startup),
        story);
  }

  @ParameterizedTest
  @CsvSource({"one, select 1", "two, reset role"})
  void aSettingThatOnlyAnotherRoleCanMakeHurtsNobody(String pool, String then) {
    start("");
    both(
        "bob",
        pool,
        (a, b, replies) -> {
          a.query("set role loader");
          a.query("set session_replication_role = replica");
          a.query(then);
          String state = "select current_user, current_setting('session_replication_role')";
          Stream.of(b, a, b, a).forEach(client -> replies.addAll(client.query(state)));
          a.close();
          replies.addAll(b.query(state));
        });
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "select on pg_settings | set lock_timeout = '5s'",
        "execute on function pg_show_all_settings | set lock_timeout = '5s'",
        "execute on function set_config | set lock_timeout = '5s'",
        "select on pg_locks | select pg_advisory_lock(1)",
        "select on pg_proc | select quiet()",
        "select on pg_class, pg_db_role_setting | select quiet()",
        "execute on function pg_advisory_unlock_all | select quiet()"
      })
  void aTransactionCommitsAndKeepsItsStateWhateverIsRevoked(String revoked, String sql) {
    start("revoke " + revoked + " from public");
    both(
        "alice",
        "two",
        (a, b, replies) -> {
          replies.addAll(a.query("begin; " + sql + "; insert into rows values (1); commit"));
          for (Wire client : List.of(b, a, b)) {
            replies.addAll(client.query("select current_setting('lock_timeout'), quiet()"));
          }
          replies.addAll(b.query("select pg_try_advisory_xact_lock(1)"));
          replies.addAll(b.query("discard all"));
          replies.addAll(b.query("select current_schemas(false)"));
          a.query("discard all");
        },
        "search_path",
        "s1,public");
  }

  @Test
  void aClientThatCallsAFunctionIsPinnedWhenTheCatalogCannotBeRead() {
    start("revoke select on pg_proc from public");
    both(
        "alice",
        "two",
        (a, b, replies) -> {
          a.query("select set_tenant()");
          for (Wire client : List.of(b, a)) {
            replies.add(
                client.value("select '<' || coalesce(current_setting('app.tenant', true), '')"));
          }
        });
    node.awaitLog("cannot read the catalog: permission denied");
  }

  @Test
  void aRequestBehindAScrubThatFailsRunsOnceOnAnotherConnection() {
    start("");
    try (Wire a = Wire.open(node, "one");
        Wire b = Wire.open(node, "one")) {
      String backend = a.value("select pg_backend_pid(), quiet()").split("\\|")[0];
      SERVER.admin(database, "revoke execute on function pg_advisory_unlock_all from public");
      Script insert = new Script().parse("s", "insert into rows values (pg_backend_pid())");
      assertThat(b.ask(insert.run("s").sync())).containsExactly("1", "2", "C INSERT 0 1", "Z I");
      assertThat(b.value("select count(*), bool_and(n <> " + backend + ") from rows"))
          .isEqualTo("1|t");
      assertThat(b.ask(new Script().run("s").sync())).contains("C INSERT 0 1");
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "set session characteristics as transaction isolation level serializable, read only, deferrable",
        "set statement_timeout = 1",
        "set search_path = ''; set client_min_messages = debug5; set standard_conforming_strings = off"
      })
  void aClientsSettingsDoNotStopOurQueries(String sql) {
    start("");
    try (Wire writer = Wire.open(SERVER, database);
        Wire a = Wire.open(node, "two");
        Wire b = Wire.open(node, "two", "search_path", "public,s1")) {
      writer.query("begin isolation level serializable; insert into rows values (1)");
      assertThat(a.query(sql)).endsWith("Z I").noneMatch(reply -> reply.startsWith("E"));
      assertThat(b.query("insert into rows values (2)")).containsExactly("C INSERT 0 1", "Z I");
    }
    assertThat(node.log()).doesNotContain("server_connect_timeout");
  }
}
