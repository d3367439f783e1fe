package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.zaxxer.hikari.HikariDataSource;
import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Replicas;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Transfers;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Wire;
import java.nio.file.Files;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Three nodes on loopback take pushes, pauses and failovers together, with real streaming
 * replication.
 */
class PushIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String BASE =
      "log_connections = 0\ndefault_pool_size = 4\n[pgfleet]\nhealth_check_user = health\nconnection_budget = 30\ndrain_timeout = 2\nswitch_timeout = 2\n";
  private static Nodes fleet;
  private final Transfers transfers = new Transfers();

  /** A primary on 127.0.0.1 and its standby on 127.0.0.2, at one port. */
  private record Pair(Postgres primary, Postgres standby) implements AutoCloseable {
    static Pair start() {
      Postgres primary = Postgres.create().start();
      primary.admin("postgres", Transfers.SCHEMA);
      Postgres standby = primary.stop().standby().at("127.0.0.2", primary.port());
      return new Pair(primary.start(), standby.start());
    }

    String following() {
      return BASE
          + "[databases]\napp = host=127.0.0.1,127.0.0.2 dbname=postgres target_session_attrs=read-write port="
          + primary.port();
    }

    @Override
    public void close() {
      primary.close();
      standby.close();
    }
  }

  @RegisterExtension
  static final SharedFixture FIXTURE =
      new SharedFixture(
          fixture -> fleet = fixture.own(Nodes.start(3, BASE + Pooler.app("postgres"))));

  private static Shell.Result push(String ini, String... flags) {
    return fleet.get(1).push(ini, flags);
  }

  private Load writers() {
    Load load = FIXTURE.ownLoad(new Load());
    fleet
        .all()
        .forEach(
            node ->
                load.add(2, () -> node.app("preferQueryMode", "simple"), transfers.taking(0.005)));
    return load.awaitRounds(200);
  }

  private static List<String> everywhere(String sql) {
    return fleet.all().stream().map(node -> node.ask(sql, "alice")).distinct().toList();
  }

  private static List<String> generations() {
    return Sql.column(fleet.get(0).console("SHOW FLEET NODES"), "generation");
  }

  @Test
  void aPushShowsItsChangesAndCanBeRehearsedAndRolledBack() {
    push(BASE + Pooler.app("postgres")).ok();
    String next =
        BASE
            + "[databases]\napp = user=bob password=bob-secret "
            + SERVER.entry("template1")
            + "\n[pgbouncer]\nlisten_port = 1";
    assertThat(push(next, "--dry-run").ok())
        .contains("[databases] app: ", "password=********")
        .doesNotContain("bob-secret", "listen_port:")
        .containsPattern("passed over.*listen_port")
        .containsPattern("n2 +\\d+ +valid");
    assertThat(everywhere("select current_database()")).containsExactly("postgres");
    assertThat(push(next).ok())
        .containsPattern("n0 +\\d+ +applied\nn1 +\\d+ +applied\nn2 +\\d+ +applied");
    assertThat(everywhere("select current_database() || current_user"))
        .containsExactly("template1bob");
    fleet.get(0).console("FLEET ROLLBACK");
    assertThat(everywhere("select current_database()")).containsExactly("postgres");
    assertThat(fleet.get(2).console("SHOW FLEET HISTORY"))
        .last()
        .satisfies(
            row ->
                assertThat(row)
                    .containsAllEntriesOf(
                        Map.of("author", "admin@n0", "node", "all", "current", "1")));
    assertThat(
            fleet.get(2).console("SHOW FLEET HISTORY").toString()
                + fleet.get(2).console("SHOW FLEET CONFIG")
                + fleet.get(1).log())
        .doesNotContain("bob-secret");
  }

  @Test
  void sourcesAndDriftAreShown() {
    fleet.get(0).console("FLEET SET query_wait_timeout = 77");
    fleet.get(2).console("SET query_wait_timeout = 5");
    assertThat(fleet.get(1).console("SHOW FLEET CONFIG"))
        .filteredOn(row -> row.get("key").equals("query_wait_timeout"))
        .map(row -> String.join(" ", row.values()).replaceAll("generation \\d+", "pushed"))
        .containsExactly("query_wait_timeout n0,n1 77 pushed 1", "query_wait_timeout n2 5 SET 1");
    fleet.get(0).console("FLEET RELOAD");
    assertThat(fleet.get(1).console("SHOW FLEET CONFIG"))
        .noneMatch(row -> row.get("drift").equals("1"));
    fleet.get(2).awaitLog("query_wait_timeout is not as in the file");
  }

  @Test
  void aFileThatOneNodeRejectsChangesNone() {
    List<String> before = generations();
    assertThat(push(BASE + "[pgbouncer]\npool_mode = sesion").output())
        .containsPattern("node n1: .*:\\d+: invalid value \"sesion\"");
    String users = Unchecked.get(() -> Files.readString(fleet.get(2).folder().resolve("users")));
    fleet.get(2).write("users", "no quotes");
    Shell.Result refused = push(BASE + Pooler.app("template1"));
    fleet.get(2).write("users", users);
    assertThat(refused.status()).isOne();
    assertThat(refused.output()).containsPattern("nothing was changed: node n2: .*users:1: ");
    assertThat(generations()).isEqualTo(before);
  }

  @Test
  void blockersAreNamedOrClosedByForce() {
    push(BASE + Pooler.app("postgres") + "pool_mode = session").ok();
    try (Wire blocker = Wire.open(fleet.get(2), "app", "application_name", "report");
        Wire idle = Wire.open(fleet.get(0), "app")) {
      idle.query("select 1");
      blocker.query("begin");
      assertThatThrownBy(() -> fleet.get(1).console("FLEET PAUSE"))
          .hasMessageContaining("the fleet has resumed")
          .hasMessageFindingMatch("node n2: switch_timeout passed.*report");
      CompletableFuture<Shell.Result> blocked =
          Unchecked.async(() -> push(BASE + Pooler.app("template1")));
      assertThat(blocked.join().output())
          .containsPattern("node n2: switch_timeout passed.*report")
          .doesNotContain("node n0");
      assertThat(idle.value("select current_database()")).isEqualTo("postgres");
      push(BASE + Pooler.app("template1"), "--force").ok();
      assertThat(List.of(blocker, idle))
          .allSatisfy(
              client -> assertThat(client.untilClosed()).containsExactly("E 57P01", "closed"));
    }
  }

  @Test
  void aHostChangeIsOneMomentForTheWholeFleet() {
    try (Pair pair = Pair.start()) {
      push(BASE + "[databases]\napp = " + pair.primary.entry("postgres")).ok();
      pair.standby.control("promote");
      try (Load load = writers()) {
        push(BASE + "[databases]\napp = " + pair.standby.entry("postgres")).ok();
        assertThat(load.awaitRounds(200).errors()).isEmpty();
      }
      double lastOld =
          Double.parseDouble(
              pair.primary.admin(
                  "postgres", "select extract(epoch from max(began)) from transfers"));
      double firstNew =
          Double.parseDouble(
              pair.standby.admin(
                  "postgres", "select extract(epoch from min(began)) from transfers"));
      System.out.printf("NOTE: the fleet stalled for %.0f ms%n", (firstNew - lastOld) * 1000);
      assertThat(lastOld).isLessThan(firstNew);
      await()
          .untilAsserted(
              () ->
                  assertThat(fleet.get(0).console("SHOW FLEET ENDPOINTS"))
                      .hasSize(3)
                      .allSatisfy(
                          row -> {
                            assertThat(row)
                                .containsAllEntriesOf(
                                    Map.of(
                                        "addr",
                                        "127.0.0.2:" + pair.standby.port(),
                                        "role",
                                        "primary",
                                        "healthy",
                                        "1",
                                        "stale_connections",
                                        "0"));
                            assertThat(row.get("converged_ms")).isNotNull();
                          }));
    }
  }

  @Slow
  @Test
  void pausePromoteResumeLosesNoWrite() throws SQLException {
    try (Pair pair = Pair.start()) {
      push(pair.following()).ok();
      try (Load load = writers()) {
        fleet.get(0).console("FLEET PAUSE app");
        await().until(() -> pair.primary.backends("postgres") == 0);
        Replicas.awaitReplay(pair.primary, pair.standby);
        pair.standby.control("promote");
        fleet.get(2).console("FLEET RESUME app");
        assertThat(load.awaitRounds(200).errors()).isEmpty();
      }
      transfers.audit(pair.standby, "postgres");
    }
  }

  @Test
  void writesLeaveAFrozenPrimaryForGood() {
    writesFollowAPromotionAndNeverGoBack(true);
  }

  @Slow
  @Test
  void writesLeaveACrashedPrimaryForGoodEvenAfterTheFleetRestarts() {
    writesFollowAPromotionAndNeverGoBack(false);
  }

  private void writesFollowAPromotionAndNeverGoBack(boolean frozen) {
    try (Pair pair = Pair.start()) {
      push(pair.following()).ok();
      try (Load load = writers()) {
        if (frozen) {
          pair.primary.signal("STOP");
        } else {
          pair.primary.control("crash");
          fleet.get(0).awaitPools("cl_waiting", 2);
        }
        pair.standby.control("promote");
        long promoted = System.nanoTime();
        // A write that reaches the frozen server first must fail, since its outcome is unknown.
        fleet.all().forEach(PushIT::awaitOnlyThePromotedServer);
        assertThat(everywhere("insert into transfers values (0) returning server"))
            .containsExactly("127.0.0.2");
        System.out.println(
            "NOTE: every node wrote "
                + (System.nanoTime() - promoted) / 1_000_000
                + " ms after the promotion");
        String back = pair.standby.admin("postgres", "select now()");
        if (frozen) {
          pair.primary.signal("CONT");
        } else {
          pair.primary.start();
          restartAloneWithOnlyTheOldPrimary(pair);
        }
        assertThat(load.awaitRounds(300).errors()).noneMatch(error -> error.contains("read-only"));
        assertThat(
                pair.primary.admin(
                    "postgres", "select count(*) from transfers where began > '" + back + "'"))
            .isEqualTo("0");
      }
    }
  }

  private static void awaitOnlyThePromotedServer(Pooler node) {
    await()
        .until(
            () ->
                Set.copyOf(Sql.column(node.console("SHOW SERVERS"), "addr"))
                    .equals(Set.of("127.0.0.2")));
  }

  private static void restartAloneWithOnlyTheOldPrimary(Pair pair) {
    pair.standby.stop();
    List<String> before = generations();
    fleet.all().forEach(Pooler::kill);
    fleet.get(0).start().awaitLog("127.0.0.1:" + pair.primary.port() + " is a primary");
    fleet.get(0).awaitPools("cl_waiting", 2);
    fleet.all().subList(1, 3).forEach(Pooler::launch);
    pair.standby.start();
    fleet.all().forEach(Pooler::ready);
    fleet.awaitWhole();
    assertThat(generations()).isEqualTo(before);
  }

  @Slow
  @Test
  void aNodeThatWasDownTakesTheGenerationAndTheSwitchesBeforeItServes() {
    push(BASE + Pooler.app("postgres")).ok();
    fleet.get(2).console("SHUTDOWN");
    fleet.get(2).exitStatus();
    fleet.awaitWhole();
    push(BASE + Pooler.app("template1") + "[databases]\nclosed = " + SERVER.entry("postgres")).ok();
    fleet.get(0).console("FLEET DISABLE closed");
    assertThat(fleet.get(2).start().ask("select current_database()", "alice"))
        .isEqualTo("template1");
    assertThatThrownBy(() -> fleet.get(2).connect("closed", "alice"))
        .hasMessageContaining("disabled");
    fleet.awaitWhole().get(0).console("FLEET ENABLE closed");
    try (Wire client = Wire.open(fleet.get(2), "closed")) {
      String pid = client.value("select pg_backend_pid()");
      Stream.of("FLEET RECONNECT", "FLEET WAIT_CLOSE").forEach(fleet.get(0)::console);
      assertThat(client.value("select pg_backend_pid()")).isNotEqualTo(pid);
      Stream.of("FLEET KILL closed", "FLEET RESUME closed").forEach(fleet.get(0)::console);
      assertThat(client.untilClosed()).endsWith("closed");
    }
  }

  @Slow
  @ParameterizedTest
  @ValueSource(strings = {"FLEET SET query_wait_timeout = 99", "FLEET RECONNECT"})
  void aNodeThatHasJustLeftIsNotMissed(String command) throws SQLException {
    push(BASE + Pooler.app("postgres")).ok();
    String presence = " from pg_locks where locktype = 'advisory' and classid = x'70666C03'::int";
    await().until(() -> SERVER.admin("postgres", "select count(*)" + presence).equals("3"));
    try (Connection console = fleet.get(0).admin();
        Connection lingering = SERVER.connect("postgres", "postgres")) {
      // As if its health connection were slow to end, so that a census finds it after its goodbye.
      Sql.rows(lingering, "select pg_advisory_lock_shared(classid::int, objid::int)" + presence);
      fleet.get(2).console("SHUTDOWN");
      fleet.get(2).exitStatus();
      CompletableFuture<?> done = Unchecked.async(() -> Sql.rows(console, command));
      assertThat(Sql.column(fleet.get(0).console("SHOW FLEET NODES"), "node"))
          .containsExactly("n0", "n1");
      Sql.rows(lingering, "select pg_advisory_unlock_all()");
      done.join();
    }
    fleet.get(2).start();
    fleet.awaitWhole();
  }

  @Slow
  @Test
  void drainingEachNodeBehindHaproxyCutsNoTransaction() throws Exception {
    Shell.require("haproxy");
    String database = SERVER.newDatabase();
    SERVER.admin(database, Transfers.SCHEMA);
    push(BASE + Pooler.app(database)).ok();
    int port = Scratch.port();
    Endpoint balancer = () -> port;
    Process haproxy =
        new ProcessBuilder(
                "haproxy",
                "-q",
                "-f",
                Scratch.file(
                        "listen fleet\n bind 127.0.0.1:"
                            + port
                            + "\n maxconn 100\n retries 3\n option redispatch 1\n"
                            + fleet.all().stream()
                                .map(
                                    node ->
                                        " server n%1$d 127.0.0.1:%1$d check inter 200 rise 1\n"
                                            .formatted(node.port()))
                                .collect(Collectors.joining()))
                    .toString())
            .start();
    try (HikariDataSource source = balancer.hikari(6);
        Load load = new Load()) {
      Scratch.awaitListening(port);
      assertThat(balancer.value("app", "alice", "select 1")).isEqualTo("1");
      load.add(6, () -> Unchecked.get(source::getConnection), transfers.taking(0.02));
      for (Pooler node : fleet.all()) {
        load.awaitRounds(100);
        node.console("DRAIN");
        assertThat(node.exitStatus()).isZero();
        node.start();
      }
      load.close();
      System.out.println(
          "NOTE: HikariCP's clients saw "
              + load.errors().size()
              + " errors in "
              + load.rounds()
              + " transactions");
      assertThat(transfers.cut()).isZero();
    } finally {
      haproxy.destroyForcibly();
      fleet.awaitWhole();
    }
    transfers.audit(SERVER, database);
  }
}
