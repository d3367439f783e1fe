package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Watch;
import io.pgfleet.fixture.Wire;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * A node of the last release, n0, and one of this build, n1, form a fleet as they would in a
 * rolling upgrade. {@code .ci/build-last-release} builds that release.
 */
@Slow
class MixedReleasesIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String BASE =
      "[pgfleet]\nconnection_budget = 8\nhealth_check_user = health\n";
  private static final String WORK = "select pg_sleep(0.02)";
  private static Nodes fleet;

  @RegisterExtension
  static final SharedFixture FIXTURE =
      new SharedFixture(
          fixture -> {
            fleet = fixture.own(new Nodes(2, BASE + Pooler.app("postgres")));
            fleet.get(0).command(oldLauncher());
            fleet.start();
          });

  private static String oldLauncher() {
    Path launcher = Path.of("target/last-release/target/pgfleet/bin/pgfleet").toAbsolutePath();
    Shell.assume(Files.isExecutable(launcher), "the last release has been built");
    return launcher.toString();
  }

  private static String pushNewDatabase(Pooler through) {
    String database = SERVER.newDatabase();
    through.push(BASE + Pooler.app(database)).ok();
    return database;
  }

  private static void awaitUsed(String byOld, String byNew) {
    for (Pooler node : fleet.all()) {
      await()
          .untilAsserted(
              () ->
                  assertThat(node.console("SHOW FLEET BUDGET"))
                      .map(row -> row.get("node") + " " + row.get("used") + " " + row.get("fenced"))
                      .containsExactly("n0 " + byOld + " 1", "n1 " + byNew + " 1"));
    }
  }

  @Test
  void theyShareABudgetAndLendItBothWays() throws Exception {
    String database = pushNewDatabase(fleet.get(0));
    try (Watch watch = new Watch(SERVER, database);
        Load onOld = new Load().add(10, fleet.get(0), "alice", WORK);
        Load onNew = new Load().add(10, fleet.get(1), "alice", WORK)) {
      awaitUsed("4", "4");
      onOld.close();
      awaitUsed("1", "7");
      onNew.close();
      try (Load again = new Load().add(10, fleet.get(0), "alice", WORK)) {
        awaitUsed("7", "1");
        assertThat(List.of(onOld, onNew, again)).allMatch(load -> load.errors().isEmpty());
      }
      assertThat(watch.peak()).isEqualTo(8);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void eitherCoordinatesAPush(int coordinator) {
    String database = pushNewDatabase(fleet.get(coordinator));
    assertThat(fleet.all())
        .map(node -> node.ask("select current_database()", "alice"))
        .containsOnly(database);
    assertThat(fleet.get(1 - coordinator).console("SHOW FLEET HISTORY"))
        .last()
        .satisfies(row -> assertThat(row).containsEntry("author", "admin@n" + coordinator));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void eitherShowsBothInFleetViews(int asked) {
    pushNewDatabase(fleet.get(asked));
    Pooler node = fleet.get(asked);
    try (Wire onOld = Wire.open(fleet.get(0), "app");
        Wire onNew = Wire.open(fleet.get(1), "app")) {
      List.of(onOld, onNew).forEach(client -> client.query("begin"));
      for (String view :
          List.of(
              "NODES",
              "BUDGET",
              "CLIENTS",
              "SERVERS",
              "ENDPOINTS",
              "POOLS BY NODE",
              "STATS BY NODE")) {
        assertThat(Sql.column(node.console("SHOW FLEET " + view), "node"))
            .as(view)
            .containsOnly("n0", "n1");
      }
      for (String view : List.of("POOLS", "CONFIG", "HISTORY", "HAZARDS", "VITALS")) {
        assertThat(node.warnings("SHOW FLEET " + view)).as(view).isEmpty();
      }
    }
  }

  @ParameterizedTest
  @CsvSource({"0, 1", "1, 0"})
  void eitherForwardsACancel(int serving, int forwarding) {
    String database = pushNewDatabase(fleet.get(serving));
    try (Wire client =
        Wire.open(fleet.get(serving), "app").send(new Script().query("select pg_sleep(600)"))) {
      SERVER.awaitSleepers(database, 1);
      Wire.cancel(fleet.get(forwarding), client.key());
      assertThat(client.until("Z", 1)).endsWith("E 57014", "Z I");
    }
  }

  private static void assertCancels(Pooler serving, Pooler forwarding, String database) {
    try (Wire client = Wire.open(serving, "app").send(new Script().query("select pg_sleep(600)"))) {
      SERVER.awaitSleepers(database, 1);
      Wire.cancel(forwarding, client.key());
      assertThat(client.until("Z", 1)).endsWith("E 57014", "Z I");
    }
  }

  private static String peers(Pooler old, Pooler young) {
    return "[peers]\n2 = host=127.0.0.1 port=%d\n3 = host=127.0.0.1 port=%d\n"
        .formatted(old.port(), young.port());
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void membersWithPeerIdsCancelThroughTheClusterAndKeepPgBouncersLayout(boolean listed) {
    String database = SERVER.newDatabase();
    try (Nodes pair = new Nodes(2, "")) {
      String ini = (listed ? peers(pair.get(0), pair.get(1)) : "") + Pooler.app(database);
      pair.get(0).configure(ini + "peer_id = 2").command(oldLauncher());
      pair.get(1).configure(ini + "peer_id = 3");
      pair.start();
      await()
          .untilAsserted(
              () -> {
                try (Wire client = Wire.open(pair.get(1), "app")) {
                  assertThat(client.key()[1]).isEqualTo((byte) 3);
                }
              });
      assertCancels(pair.get(0), pair.get(1), database);
      assertCancels(pair.get(1), pair.get(0), database);
    }
  }

  @Test
  void peersWithoutAClusterCancelBothWays() {
    String database = SERVER.newDatabase();
    try (Pooler old = new Pooler("");
        Pooler young = new Pooler("")) {
      String ini = peers(old, young) + Pooler.app(database);
      young.configure(ini + "peer_id = 3").start();
      old.configure(ini + "peer_id = 2").command(oldLauncher()).start();
      assertCancels(old, young, database);
      assertCancels(young, old, database);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void eitherPushesUsers(int coordinator) {
    try (Nodes pair =
        new Nodes(
            2,
            Pooler.app("postgres")
                + "[databases]\nshared = "
                + SERVER.entry("postgres")
                + " user=alice")) {
      pair.get(0).command(oldLauncher());
      Pooler pusher = pair.start().get(coordinator);
      pusher.write(
          "users",
          Stream.of("alice", "admin", "health", "carol")
              .map(user -> "\"%s\" \"%s\"\n".formatted(user, Endpoint.password(user)))
              .collect(Collectors.joining()));
      pusher.console("FLEET PUSH WITH USERS FORCE");
      assertThat(pair.all())
          .map(node -> node.value("shared", "carol", "select 1"))
          .containsOnly("1");
    }
  }

  @Test
  void theLastReleaseShowsThatPinsFillANewNodesPool() {
    fleet.get(1).push(BASE + Pooler.app("postgres") + "default_pool_size = 1").ok();
    try (Wire worker = Wire.open(fleet.get(1), "app")) {
      worker.query("create temp table scratch (n int)");
      await()
          .untilAsserted(
              () ->
                  assertThat(fleet.get(0).tool("status").output())
                      .contains("Pinned clients fill pool app/alice"));
    } finally {
      pushNewDatabase(fleet.get(1));
    }
  }

  @Test
  void aRollingUpgradeStoresThePushThatTheLastReleaseHeldInMemory() {
    try (Nodes pair = new Nodes(2, Pooler.app("postgres")).withDefaultStateDir()) {
      Pooler old = pair.get(0).command(oldLauncher()).start();
      old.push(Pooler.app("template1"), "--force").ok();
      Pooler young = pair.get(1).start();
      pair.awaitWhole();
      pair.all().forEach(Pooler::kill);
      assertThat(young.start().ask("select current_database()", "alice")).isEqualTo("template1");
    }
  }

  @Test
  void withoutASecretTheReleasesServeApartUntilBothAreUpgraded() {
    try (Nodes pair = new Nodes(2, Pooler.app("postgres")).withoutSecret()) {
      pair.all().forEach(node -> node.command(oldLauncher()));
      pair.start().get(0).push(Pooler.app("template1")).ok();
      for (Pooler node : pair.all()) {
        node.kill();
        node.command(Pooler.LAUNCHER).start();
        assertThat(pair.all())
            .map(each -> each.ask("select current_database()", "alice"))
            .containsOnly("template1");
      }
      pair.awaitWhole();
    }
  }

  @Test
  void thisBuildOpensAStateDirThatTheLastReleaseWrote() {
    try (Nodes alone = new Nodes(1, Pooler.app("postgres"))) {
      Pooler node = alone.get(0).command(oldLauncher()).start();
      node.push(Pooler.app("template1")).ok();
      node.console("FLEET SET query_wait_timeout = 77");
      node.push(Pooler.app(SERVER.newDatabase())).ok();
      String database = node.ask("select current_database()", "alice");
      List<Map<String, String>> history = node.console("SHOW FLEET HISTORY");
      node.console("SHUTDOWN");
      node.exitStatus();

      node.command(Pooler.LAUNCHER).start();
      assertThat(node.ask("select current_database()", "alice")).isEqualTo(database);
      assertThat(node.console("SHOW FLEET HISTORY"))
          .zipSatisfy(history, (row, old) -> assertThat(row).containsAllEntriesOf(old));
      node.console("FLEET ROLLBACK");
      assertThat(node.ask("select current_database()", "alice")).isEqualTo("template1");
    }
  }
}
