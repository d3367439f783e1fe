package io.pgfleet.endpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Replicas;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Wire;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What clients get when a real server stops, crashes or becomes read-only. */
class ServerLossIT {
  private static Postgres server;
  private static Pooler node;

  @RegisterExtension static final SharedFixture FIXTURE = new SharedFixture(ServerLossIT::start);

  private static void start(SharedFixture fixture) {
    server = fixture.own(Postgres.create()).start();
    server.admin(
        "postgres",
        """
        create table t (id int); create table guarded (id int); grant all on t, guarded to public;
        create function slow() returns trigger language plpgsql as 'begin perform pg_sleep(600); return new; end';
        create trigger slow before insert on guarded for each row execute function slow()""");
    node =
        fixture.own(
            Pooler.start(
                """
        [databases]
        app = %1$s target_session_attrs=read-write
        session = %1$s pool_mode=session
        [pgfleet]
        health_check_user = health

        """
                    .formatted(server.entry("postgres"))));
  }

  private static String stored(String condition) {
    return server.admin(
        "postgres", "select string_agg(id::text, ' ' order by id) from t where " + condition);
  }

  private static long losses(String outcome) {
    return Sql.sum(
        node.console("SHOW FLEET SERVER_LOSSES").stream()
            .filter(row -> row.get("outcome").equals(outcome))
            .toList(),
        "count");
  }

  /** The insert sleeps on the first server, and not on one that has started after this call. */
  private static String insertAfterRestart(int id) {
    String started =
        server.admin("postgres", "select extract(epoch from pg_postmaster_start_time())");
    return "insert into t select %d from pg_sleep(case when extract(epoch from pg_postmaster_start_time()) = %s then 600 else 0 end)"
        .formatted(id, started);
  }

  @ParameterizedTest
  @CsvSource({"stop, 100", "crash, 200"})
  void eachClientGetsWhatItsWorkAllows(String action, int id) {
    long before = losses("repeated");
    try (Wire begun = Wire.open(node, "app");
        Wire first = Wire.open(node, "app");
        Wire bundled = Wire.open(node, "app");
        Wire triggered = Wire.open(node, "app");
        Wire running = Wire.open(node, "app");
        Wire committing = Wire.open(node, "app");
        Wire copying = Wire.open(node, "app");
        Wire autocommit = Wire.open(node, "app");
        Wire pinned = Wire.open(node, "app");
        Wire locking = Wire.open(node, "app");
        Wire session = Wire.open(node, "session")) {
      begun.query("begin isolation level repeatable read");
      first.query("begin");
      first.send(new Script().query(insertAfterRestart(id + 1)));
      bundled.send(
          new Script().extended("BEGIN").parse("s", insertAfterRestart(id + 2)).run("s").sync());
      triggered.query("begin");
      triggered.send(new Script().query("insert into guarded values (1)"));
      running.query("set work_mem = '7MB'");
      running.ask(new Script().parse("mine", "select 26").sync());
      running.query(
          "begin; set timezone = 'Asia/Tokyo'; set work_mem = '9MB'; insert into t values ("
              + (id + 3)
              + ")");
      running.send(new Script().extended("select pg_sleep(600)").sync());
      committing.query("begin; insert into t values (" + (id + 4) + ")");
      copying.query("begin");
      copying.send(new Script().extended("copy t from stdin").sync()).until("G", 1);
      copying.send(new Script().data(id + 5 + "\n"));
      autocommit.send(new Script().query(insertAfterRestart(id + 6)));
      pinned.query("select pg_advisory_lock(1)");
      locking.query("begin; select pg_advisory_lock(2)");
      session.query("select 1");
      server.awaitSleepers("postgres", 5);
      // The server's start time is compared in whole seconds.
      await()
          .until(
              () ->
                  server
                      .admin("postgres", "select now() - pg_postmaster_start_time() > '1 s'")
                      .equals("t"));

      server.control(action).start();

      assertThat(begun.query("show transaction_isolation"))
          .endsWith("D repeatable read", "C SHOW", "Z T");
      assertThat(first.until("Z", 1)).containsExactly("C INSERT 0 1", "Z T");
      assertThat(bundled.until("Z", 1))
          .containsExactly("1", "2", "C BEGIN", "1", "2", "C INSERT 0 1", "Z T");
      Stream.of(begun, first, bundled)
          .forEach(client -> assertThat(client.query("commit")).containsExactly("C COMMIT", "Z I"));
      assertThat(triggered.until("Z", 1)).containsExactly("E 40001", "Z E");
      assertThat(triggered.ask(new Script().extended("rollback").sync()))
          .endsWith("C ROLLBACK", "Z I");
      assertThat(running.until("Z", 1)).endsWith("S TimeZone UTC", "E 40001", "Z E");
      assertThat(running.query("select 1")).containsExactly("E 25P02", "Z E");
      assertThat(running.query("commit")).containsExactly("C ROLLBACK", "Z I");
      assertThat(running.value("select current_setting('work_mem') || current_setting('timezone')"))
          .isEqualTo("7MBUTC");
      assertThat(running.ask(new Script().run("mine").sync())).contains("D 26");
      assertThat(committing.query("commit")).containsExactly("E 40001", "Z I");
      assertThat(committing.value("select 1")).isEqualTo("1");
      assertThat(copying.ask(new Script().data("1\n").done().sync()))
          .containsExactly("E 40001", "Z E");
      assertThat(copying.query("rollback")).containsExactly("C ROLLBACK", "Z I");
      assertThat(autocommit.untilClosed()).containsExactly("E 08007", "closed");
      assertThat(autocommit.lastError()).contains("FATAL", "unknown whether");
      Stream.of(pinned, locking, session)
          .forEach(
              client ->
                  assertThat(client.untilClosed()).endsWith("closed").doesNotContain("E 40001"));
    }
    assertThat(stored("id between %d and %d".formatted(id, id + 9)))
        .isEqualTo((id + 1) + " " + (id + 2));
    assertThat(losses("repeated") - before).isEqualTo(3);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"begin; select pg_sleep(600)", "insert into t select 300 from pg_sleep(600)"})
  void aBackendThatAnOperatorEndsTakesItsClientAlong(String sql) {
    try (Wire client = Wire.open(node, "app")) {
      client.send(new Script().query(sql));
      server.awaitSleepers("postgres", 1);
      server.admin(
          "postgres",
          "select pg_terminate_backend(pid) from pg_stat_activity where wait_event = 'PgSleep'");
      assertThat(client.untilClosed()).endsWith("E 57P01", "closed");
      server.awaitSleepers("postgres", 0);
    }
  }

  @Test
  void aLongStatementThatCrashesItsServerDoesNotRunAgain() {
    try (Wire client = Wire.open(node, "app")) {
      client.send(new Script().query("begin; select pg_sleep(600)"));
      String sleeper =
          "select max(pid) from pg_stat_activity where wait_event = 'PgSleep' and now() - query_start > '0.5 s'";
      await().until(() -> server.admin("postgres", sleeper) != null);
      Shell.run("kill", "-9", server.admin("postgres", sleeper)).ok();
      assertThat(client.until("Z", 1)).containsExactly("E 40001", "Z E");
      server.awaitSleepers("postgres", 0);
    }
  }

  @Test
  void aWriteThatADemotedServerRefusesWaitsForAWritableOne() {
    try (Wire simple = Wire.open(node, "app");
        Wire own = Wire.open(node, "app")) {
      own.query("set default_transaction_read_only = on");
      assertThat(own.query("insert into t values (400)")).contains("E 25006");
      assertThat(simple.query("begin read only; insert into t values (400)")).contains("E 25006");
      simple.query("rollback");
      assertThat(losses("redirected")).isZero();

      Replicas.set(server, "default_transaction_read_only", "on");
      await()
          .until(() -> server.admin("postgres", "show default_transaction_read_only").equals("on"));
      simple.send(new Script().extended("insert into t values (401)").sync());
      await().until(() -> losses("redirected") > 0);
      Replicas.set(server, "default_transaction_read_only", "off");
      assertThat(simple.until("Z", 1)).containsExactly("1", "2", "C INSERT 0 1", "Z I");
      assertThat(stored("id >= 400")).isEqualTo("401");
    }
  }
}
