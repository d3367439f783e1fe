package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Replicas;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Transfers;
import io.pgfleet.fixture.Wire;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * A pause that ends by itself, and the command that rests on it, with real streaming replication.
 */
class SwitchoverIT {
  private static final String SCRIPT =
      Path.of("cluster/scratch-postgres").toAbsolutePath().toString();
  private static Postgres primary;
  private static Postgres standby;
  private static Nodes fleet;

  @RegisterExtension static final SharedFixture FIXTURE = new SharedFixture(SwitchoverIT::start);

  private static void start(SharedFixture fixture) {
    primary = fixture.own(Postgres.create("wal_level = logical")).start();
    primary.admin("postgres", Transfers.SCHEMA + "; alter role alice replication");
    standby = fixture.own(primary.stop().standby()).at("127.0.0.2", primary.port());
    primary.start();
    standby.start();
    fleet =
        fixture.own(
            Nodes.start(
                2,
"""
log_connections = 0
default_pool_size = 4
[databases]
app = host=127.0.0.1,127.0.0.2 port=%1$d dbname=postgres target_session_attrs=read-write
session = host=127.0.0.1,127.0.0.2 port=%1$d dbname=postgres target_session_attrs=read-write pool_mode=session
elsewhere = %2$s
[pgfleet]
health_check_user = health
switch_timeout = 2
"""
                    .formatted(primary.port(), Postgres.shared().entry("postgres"))));
  }

  private static Load writers(Transfers transfers) {
    Load load = FIXTURE.ownLoad(new Load());
    fleet
        .all()
        .forEach(
            node ->
                load.add(2, () -> node.app("preferQueryMode", "simple"), transfers.taking(0.005)));
    return load.awaitRounds(100);
  }

  private static Shell.Result switchover(String shell) {
    return Shell.run(
        Map.of("PGPASSWORD", Endpoint.password("admin")),
        "",
        Pooler.LAUNCHER,
        "switchover",
        "--to",
        "postgresql://admin@127.0.0.1:" + fleet.get(0).port() + "/pgbouncer",
        "--database",
        "app",
        "--",
        "sh",
        "-c",
        shell);
  }

  private static String control(String action, Postgres server) {
    return SCRIPT + " " + action + " " + server.folder();
  }

  private static List<String> paused(int node) {
    return fleet.get(node).console("SHOW PROBLEMS").stream()
        .filter(row -> row.get("kind").equals("paused"))
        .map(row -> row.get("subject"))
        .toList();
  }

  @Test
  void restartsAndASwitchoverGiveNoErrorAndLoseNoWrite() throws SQLException {
    Transfers transfers = new Transfers();
    try (Load load = writers(transfers)) {
      String restart = control("stop", primary) + " && " + control("start", primary);
      assertThat(switchover(restart).ok())
          .containsSubsequence(
              "Holding", "Running sh", "The pause held clients for at most", "has resumed");
      load.awaitRounds(100);

      // A hook gives only the pause, which must then end by itself.
      fleet.get(1).console("FLEET PAUSE app FOR 600");
      primary.stop().start();
      load.awaitRounds(100);

      // The standby reconnects only some seconds after a restart.
      Replicas.awaitReplay(primary, standby);
      switchover(control("stop", primary) + " && " + control("promote", standby)).ok();
      assertThat(load.awaitRounds(100).errors()).isEmpty();
    }
    transfers.audit(standby, "postgres");
    primary = standby;
  }

  @Test
  void aCommandThatFailsOrChangesNothingLeavesNobodyPaused() {
    Shell.Result failed = switchover("exit 7");
    assertThat(failed.status()).isOne();
    assertThat(failed.output()).contains("sh exited with status 7", "The fleet has resumed.");
    assertThat(paused(1)).isEmpty();
    switchover("true").ok();
    assertThat(paused(1)).isEmpty();
  }

  @Test
  void itHoldsEveryEntryOfTheServerAndKeepsClientsThatOwnAConnection() {
    Pooler node = fleet.get(1);
    try (Wire pinned = Wire.open(node, "app");
        Wire session = Wire.open(node, "session");
        Wire replication = Wire.open(node, "app", "replication", "database")) {
      pinned.query("select pg_advisory_lock(26)");
      String backend = session.value("select pg_backend_pid()");
      fleet.get(0).console("FLEET PAUSE app FOR 600");
      assertThat(paused(1)).containsExactlyInAnyOrder("app", "session");
      assertThat(node.value("elsewhere", "alice", "select 1")).isEqualTo("1");
      pinned.send(new Script().query("select pg_advisory_unlock(26), now()"));
      session.send(new Script().query("select pg_backend_pid(), now()"));
      assertThat(replication.query("IDENTIFY_SYSTEM")).contains("C IDENTIFY_SYSTEM");
      assertThat(
              primary.admin(
                  "postgres", "select count(*) from pg_stat_activity where query like '%), now()'"))
          .isEqualTo("0");
      fleet.get(0).console("FLEET RESUME app");
      assertThat(pinned.until("Z", 1)).anyMatch(reply -> reply.startsWith("D t|"));
      assertThat(session.until("Z", 1)).anyMatch(reply -> reply.startsWith("D " + backend + "|"));
    }
  }

  @Test
  void itEndsWhenItsTimeIsUp() {
    fleet.get(0).console("FLEET PAUSE FOR 1");
    assertThat(fleet.get(1).ask("select 1", "alice")).isEqualTo("1");
    fleet.get(1).awaitLog("the timed pause of all databases has ended: time is up");
    assertThatThrownBy(() -> fleet.get(0).console("FLEET WAIT_PRIMARY"))
        .hasMessageContaining("time was up");
  }

  @Test
  void anOpenTransactionIsNamedOrClosedByForce() {
    try (Wire blocker = Wire.open(fleet.get(1), "app", "application_name", "blocker")) {
      blocker.query("begin; select 1");
      assertThatThrownBy(() -> fleet.get(0).console("FLEET PAUSE app FOR 600"))
          .hasMessageContainingAll("the fleet has resumed", "blocker");
      assertThat(paused(0)).isEmpty();
      fleet.get(0).console("FLEET PAUSE app FOR 600 FORCE");
      assertThat(blocker.untilClosed()).containsExactly("E 57P01", "closed");
    } finally {
      fleet.get(0).console("FLEET RESUME");
    }
  }

  @Slow
  @Test
  void aHungNodeIsSkippedByForceAndHoldsOnceItWakes() {
    fleet.get(1).signal("STOP");
    try {
      assertThatThrownBy(() -> fleet.get(0).console("FLEET PAUSE app FOR 600"))
          .hasMessageContainingAll("the fleet has resumed", "node n1");
      fleet.get(0).console("FLEET PAUSE app FOR 600 FORCE");
    } finally {
      fleet.get(1).signal("CONT");
    }
    fleet.awaitWhole();
    await().until(() -> paused(1).contains("app"));
    fleet.get(0).console("FLEET RESUME app");
    await().until(() -> paused(1).isEmpty());
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "app FOR",
        "FOR 0",
        "app FOR 3601",
        "app FOR soon",
        "app UNTIL 5",
        "app FOR 5 NOW",
        "app FORCE"
      })
  void aMistypedPauseIsRefused(String words) {
    assertThatThrownBy(() -> fleet.get(0).console("FLEET PAUSE " + words))
        .hasMessageContaining("expected FLEET PAUSE");
    assertThat(paused(0)).isEmpty();
  }
}
