package io.pgfleet;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Transfers;
import io.pgfleet.fixture.Watch;
import io.pgfleet.fixture.Wire;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * A fleet under mixed drivers, cancels, reloads and pushes, for {@code -Dminutes}. The build runs
 * it only when it is named.
 */
class Soak {
  private static final int BUDGET = 12;
  private static final Path SCRIPTS = Path.of("src/test/resources/drivers").toAbsolutePath();

  private final Postgres server = Postgres.shared();
  private final String database = server.newDatabase();
  private final Transfers transfers = new Transfers();

  /** What a node holds at rest. */
  private record Holdings(long heapKibibytes, long residentKibibytes, int descriptors) {}

  @Test
  @Timeout(value = 1, unit = TimeUnit.DAYS)
  void itEndsAsItBegan() throws Exception {
    server.admin(database, Transfers.SCHEMA);
    long third = TimeUnit.MINUTES.toNanos(Integer.getInteger("minutes", 30)) / 3;
    try (Nodes fleet =
            Nodes.start(
                3,
                Pooler.app(database)
                    + "server_lifetime = 20\nmax_prepared_statements = 5\nlog_connections = 0\nlog_disconnections = 0\n[pgfleet]\nsession_state = preserve\nhealth_check_user = health\nconnection_budget = "
                    + BUDGET);
        Watch watch = new Watch(server, database)) {
      List<Holdings> early = work(fleet, third);
      List<Holdings> late = work(fleet, 2 * third);
      for (int node = 0; node < early.size(); node++) {
        assertThat(late.get(node).descriptors).isLessThanOrEqualTo(early.get(node).descriptors + 4);
        assertThat(late.get(node).heapKibibytes)
            .isLessThan(early.get(node).heapKibibytes * 11 / 10);
        assertThat(late.get(node).residentKibibytes)
            .isLessThan(early.get(node).residentKibibytes * 12 / 10);
      }
      assertThat(watch.peak()).isLessThanOrEqualTo(BUDGET);
      transfers.audit(server, database);
    }
  }

  private List<Holdings> work(Nodes fleet, long nanos) {
    Load load = new Load();
    try (load) {
      for (Pooler node : fleet.all()) {
        load.add(3, node::app, transfers.taking(0.05))
            .add(1, node::app, connection -> cancel(node, connection))
            .add(1, node::app, connection -> keepState(node));
      }
      long end = System.nanoTime() + nanos;
      for (int round = 0; System.nanoTime() < end; round++) {
        Pooler node = fleet.get(round % 3);
        node.console(
            round % 2 == 0 ? "FLEET SET default_pool_size = " + (4 + round % 7) : "FLEET RELOAD");
        Shell.run(
                node.libpq("app", "alice"),
                "select 1",
                "pgbench",
                "-n",
                "-c4",
                "-j4",
                "-T5",
                "-R200",
                "-Mprepared",
                "-f-")
            .ok();
        Shell.run(
                node.libpq("app", "alice"),
                "",
                "/usr/bin/python3",
                "-B",
                SCRIPTS.resolve(round % 2 == 0 ? "with_psycopg.py" : "with_asyncpg.py"))
            .ok();
        server.admin(
            database,
            server.admin(
                database,
                "select 'drop table ' || string_agg(tablename, ',') from pg_tables where schemaname = 'public' and tableowner = 'alice'"));
      }
    }
    assertThat(load.errors()).isEmpty();
    List<Holdings> holdings = fleet.all().stream().map(Soak::atRest).toList();
    System.out.println(load.rounds() + " rounds, then " + holdings);
    return holdings;
  }

  private static void cancel(Pooler node, Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.setQueryTimeout(1);
      assertThatThrownBy(() -> statement.execute("select pg_sleep(50)"))
          .hasFieldOrPropertyWithValue("SQLState", "57014");
    }
    assertThat(Sql.value(connection, "select " + node.port()))
        .isEqualTo(String.valueOf(node.port()));
  }

  /** Leaves with a setting, a channel and a pin, and without a goodbye. */
  private static void keepState(Pooler node) {
    try (Wire client = Wire.open(node, "app")) {
      client.query("set app.port = " + node.port() + "; listen soak; create temp table mine ()");
      assertThat(
              client.value(
                  "select current_setting('app.port') from pg_sleep(0.3), pg_notify('soak', '')"))
          .isEqualTo(String.valueOf(node.port()));
    }
  }

  private static Holdings atRest(Pooler node) {
    List.of(
            "cl_active",
            "cl_waiting",
            "cl_active_cancel_req",
            "sv_active",
            "sv_being_canceled",
            "sv_tested",
            "sv_login")
        .forEach(column -> node.awaitPools(column, 0));
    await()
        .until(
            () ->
                Sql.sum(node.console("SHOW FLEET BUDGET"), "demand")
                        + Sql.sum(node.console("SHOW HAZARDS"), "pinned")
                    == 0);
    node.console("RECONNECT");
    await().until(() -> node.console("SHOW SERVERS").isEmpty());
    // A collection also makes Netty report any buffer that was never released.
    Shell.run(
            Path.of(System.getProperty("java.home"), "bin", "jcmd"), node.process().pid(), "GC.run")
        .ok();
    return new Holdings(
        Long.parseLong(node.console("SHOW MEM").get(0).get("used")),
        node.kibibytes("VmRSS"),
        node.descriptors());
  }
}
