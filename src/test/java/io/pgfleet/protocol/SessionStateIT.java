package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Wire;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.flywaydb.core.Flyway;
import org.flywaydb.core.api.configuration.FluentConfiguration;
import org.flywaydb.database.postgresql.PostgreSQLConfigurationExtension;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Session state through a small pool, which other clients keep busy. */
class SessionStateIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String DATABASE = SERVER.newDatabase();
  private static final String LEFTOVERS =
      "select current_setting('search_path'), current_setting('statement_timeout'), current_user";
  private static Pooler node;
  private static Load others;

  @BeforeAll
  static void start() {
    SERVER.admin(
        DATABASE,
        "create role t0; create role t1; create role t2; create role t3; create role t4; grant t0, t1, t2, t3, t4 to alice");
    node =
        Pooler.start(
            """
        default_pool_size = 5
        [databases]
        app = %1$s session_state=preserve
        usual = %1$s
            track = %1$s pool_size=1 session_state=track
        reject = %1$s pool_size=1 session_state=reject
        off = %1$s pool_size=1 session_state=off
        one = %1$s pool_size=1 max_db_connections=1 session_state=preserve connect_query='set work_mem = 77'
        """
                .formatted(SERVER.entry(DATABASE)));
    IntStream.range(0, 5)
        .forEach(
            n ->
                node.ask(
                    "create schema t%1$d; create table t%1$d.owner as select 't%1$d' as name"
                        .formatted(n),
                    "alice"));
    others =
        new Load()
            .add(
                4,
                node::app,
                connection ->
                    assertThat(Sql.rows(connection, LEFTOVERS + ", pg_sleep(0.005)").toString())
                        .contains("alice")
                        .doesNotContain("t0"))
            .add(
                2,
                node::app,
                connection ->
                    assertThat(
                            Sql.value(
                                connection,
                                "select current_setting('search_path') from pg_sleep(0.005)"))
                        .isEqualTo("\"$user\", public"));
  }

  @AfterAll
  static void stop() {
    others.close();
    node.close();
    assertThat(others.errors()).isEmpty();
  }

  private static List<String> hazards(String database) {
    return node.console("SHOW FLEET HAZARDS").stream()
        .filter(row -> row.get("database").equals(database))
        .map(
            row ->
                String.join(
                    " ",
                    row.get("application_name"),
                    row.get("kind"),
                    row.get("count"),
                    row.get("pinned")))
        .toList();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "set search_path = %s | select name from owner",
        "set role %s | select current_user",
        "select set_config('app.tenant', '%s', false) | select current_setting('app.tenant')",
        "| select name from owner"
      })
  void eachTenantReadsOnlyItsOwn(String choose, String read) {
    List<CompletableFuture<Long>> wrong =
        IntStream.range(0, 5)
            .mapToObj(
                n ->
                    Unchecked.async(
                        () -> {
                          try (Connection tenant =
                                  choose == null ? node.app("currentSchema", "t" + n) : node.app();
                              PreparedStatement query = tenant.prepareStatement(read)) {
                            Sql.rows(tenant, choose == null ? "" : choose.formatted("t" + n));
                            return IntStream.range(0, 100)
                                .filter(
                                    round ->
                                        !Unchecked.get(() -> Sql.rows(query.executeQuery()))
                                            .get(0)
                                            .containsValue("t" + n))
                                .count();
                          }
                        }))
            .toList();
    assertThat(wrong).map(CompletableFuture::join).containsOnly(0L);
  }

  @Test
  void resetReturnsToTheStartupValueAndTheConnectQuerysStays() {
    String show =
        "select current_setting('search_path'), current_setting('timezone'), current_setting('work_mem')";
    try (Wire client =
            Wire.open(node, "one", "options", "-c search_path=t1", "timezone", "Asia/Tokyo");
        Wire other = Wire.open(node, "one")) {
      for (String reset :
          List.of("reset search_path; set time zone default", "reset all", "discard all")) {
        client.query("set search_path = t2; set time zone 'Europe/Oslo'");
        client.query(reset);
        assertThat(other.value(show)).isEqualTo("\"$user\", public|UTC|77kB");
        assertThat(client.value(show)).startsWith("t1|Asia/Tokyo|");
      }
    }
  }

  @Test
  void aSettingWhoseNameCannotBeSeenReachesNobodyElse() {
    try (Wire client = Wire.open(node, "track");
        Wire other = Wire.open(node, "track")) {
      client.ask(
          new Script()
              .parse("", "select set_config($1, $2, false)")
              .run("", "bound.name", "kept")
              .sync());
      client.query("select set_config('hidden' || '.name', 'secret', false)");
      assertThat(
              other.value(
                  "select concat(current_setting('hidden.name', true), current_setting('bound.name', true), '.')"))
          .isEqualTo(".");
      assertThat(client.value("show bound.name")).isEqualTo("kept");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "advisory_lock | select pg_advisory_lock(8) | select pg_advisory_unlock(8) | select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()",
        "temp_table | create temp table mine () | drop table mine | select count(to_regclass('mine'))",
        "held_cursor | declare c cursor with hold for select 1 | close c | select count(*) from pg_cursors"
      })
  void eachModeTreatsAHazardAsDocumented(String kind, String make, String undo, String count) {
    try (Wire pinned = Wire.open(node, "one", "application_name", kind);
        Wire next = Wire.open(node, "one")) {
      pinned.query(make);
      next.send(new Script().query(count));
      assertThat(pinned.value(count)).isEqualTo("1");
      assertThat(hazards("one")).contains(kind + " " + kind + " 1 1");
      pinned.query(undo);
      assertThat(next.until("Z", 1)).contains("D 0");
      pinned.query(make);
      pinned.close();
      assertThat(next.value(count + " having current_setting('work_mem') = '77kB'")).isEqualTo("0");
      assertThat(hazards("one")).contains(kind + " " + kind + " 2 0");
    }
    try (Wire rejected = Wire.open(node, "reject");
        Wire tracked = Wire.open(node, "track", "application_name", "it");
        Wire plain = Wire.open(node, "off")) {
      assertThat(rejected.query(make)).endsWith("E 0A000", "Z I");
      assertThat(rejected.lastError()).contains(kind);
      assertThat(rejected.value(count)).isEqualTo("0");
      List.of(make, undo).forEach(tracked::query);
      List.of(make, undo).forEach(plain::query);
      assertThat(hazards("track")).contains("it " + kind + " 1 0");
      assertThat(hazards("off")).isEmpty();
    }
  }

  @Test
  void aHundredListenersOnAPoolOfFiveHearEverythingInOrder() {
    List<Wire> listeners = Stream.generate(() -> Wire.open(node, "app")).limit(100).toList();
    listeners.forEach(listener -> listener.send(new Script().query("listen jobs")));
    listeners.forEach(
        listener -> assertThat(listener.until("Z", 1)).containsExactly("C LISTEN", "Z I"));
    listeners.get(0).query("begin");
    try (Wire sender = Wire.open(node, "app")) {
      IntStream.range(0, 50).forEach(n -> sender.query("notify jobs, '" + n + "'"));
    }
    listeners
        .subList(1, 100)
        .forEach(
            listener ->
                assertThat(listener.until("A", 50))
                    .isEqualTo(IntStream.range(0, 50).mapToObj(n -> "A jobs " + n).toList()));
    assertThat(listeners.get(0).query("select 1")).noneMatch(reply -> reply.startsWith("A"));
    assertThat(listeners.get(0).query("commit"))
        .hasSize(52)
        .startsWith("C COMMIT", "A jobs 0")
        .endsWith("A jobs 49", "Z I");
    listeners.forEach(Wire::close);
  }

  @Test
  void aClientHearsItselfOnceAndIsNeverLeftDeaf() {
    try (Wire client = Wire.open(node, "track", "client_encoding", "LATIN1");
        Wire slow = Wire.open(node, "track")) {
      assertThat(client.query("listen me; notify me, 'first'")).containsOnlyOnce("A me first");
      assertThat(client.query("select pg_notify('me', chr(233))")).endsWith("A me \uFFFD", "Z I");
      slow.query("listen flood");
      client.query(
          "select count(pg_notify('flood', n || repeat('x', 7000))) from generate_series(1, 4000) n");
      node.awaitLog("fallen 4 MiB behind");
      assertThat(slow.untilClosed()).endsWith("closed");
      SERVER.admin(
          DATABASE,
          "select count(pg_terminate_backend(pid)) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid() and pid in ("
              + String.join(
                  ",",
                  Sql.column(
                      node.console("SHOW SERVERS").stream()
                          .filter(row -> row.get("database").equals("track"))
                          .toList(),
                      "remote_pid"))
              + ")");
      assertThat(client.untilClosed()).containsExactly("E 08006", "closed");
    }
  }

  @Test
  void dumpRestoreAndFlywayLeaveNothingBehind() {
    Path migrations = Scratch.folder();
    Unchecked.run(
        () ->
            Files.writeString(
                migrations.resolve("V1__first.sql"),
                "create table migrated as select generate_series(1, 1000) n;"));
    FluentConfiguration flyway = Flyway.configure();
    flyway
        .getConfigurationExtension(PostgreSQLConfigurationExtension.class)
        .setTransactionalLock(false);
    assertThat(
            flyway
                .dataSource(node.url("usual"), "alice", Endpoint.password("alice"))
                .schemas("flown")
                .locations("filesystem:" + migrations)
                .load()
                .migrate()
                .migrationsExecuted)
        .isOne();
    assertThat(
            SERVER.admin(
                DATABASE,
                "select count(*) from pg_locks join pg_database d on d.oid = database where locktype = 'advisory' and datname = current_database()"))
        .isEqualTo("0");
    Shell.require("pg_dump");
    Path dump = migrations.resolve("dump.sql");
    Shell.run(
            node.libpq("app", "alice"),
            "",
            Postgres.program("pg_dump"),
            "--clean",
            "-n",
            "flown",
            "-f",
            dump)
        .ok();
    node.ask("truncate flown.migrated", "alice");
    Shell.run(
            node.libpq("app", "alice"),
            "",
            Postgres.program("psql"),
            "-X",
            "-v",
            "ON_ERROR_STOP=1",
            "-f",
            dump)
        .ok();
    assertThat(node.ask("select count(*) from flown.migrated", "alice")).isEqualTo("1000");
    assertThat(others.awaitRounds(100).errors()).isEmpty();
    await().until(() -> Sql.sum(node.console("SHOW HAZARDS"), "pinned") == 0);
  }
}
