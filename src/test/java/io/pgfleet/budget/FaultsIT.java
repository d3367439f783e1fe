package io.pgfleet.budget;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Network;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Transfers;
import io.pgfleet.fixture.Watch;
import io.pgfleet.fixture.Wire;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Three nodes on hosts of their own keep a budget through each fault, under load. The property
 * {@code minutes} adds a longer run of faults in a random order, which {@code seed} chooses.
 */
@Slow
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class FaultsIT {
  private static final int BUDGET = 12;
  private static final int VICTIM = 2;

  /** Left out of the usual run, for its time. */
  private static final List<String> SLOW_FAULTS =
      List.of(
          "freeze",
          "restart of PostgreSQL",
          "one-way split",
          "lost health connection",
          "leave, 1 against 1, join");

  private final List<Load> loads = new ArrayList<>();
  private Transfers transfers;
  private Network network;
  private Postgres server;
  private String database;
  private Nodes fleet;
  private Watch watch;

  @RegisterExtension final SharedFixture fixture = new SharedFixture(this::start);

  private void start(SharedFixture shared) {
    transfers = new Transfers();
    network = shared.own(new Network(4));
    server = shared.own(Postgres.create()).inside(network.namespace(3), network.address(3)).start();
    database = server.newDatabase();
    server.admin(database, Transfers.SCHEMA + "; grant pg_signal_backend to health");
    fleet =
        shared
            .own(
                new Nodes(
                    3,
                    "log_connections = 0\n[databases]\napp = "
                        + server.entry(database)
                        + "\n[pgfleet]\ndrain_timeout = 1\nhealth_check_user = health\nconnection_budget = "
                        + BUDGET))
            .on(network)
            .start();
    watch = shared.own(new Watch(server, database));
  }

  private Map<String, Runnable> faults() {
    return new TreeMap<>(
        Map.of(
            "kill -9 in long queries",
            this::kill,
            "freeze",
            () -> freeze(false),
            "freeze and evict",
            () -> freeze(true),
            "2 against 1, and a lost health connection",
            () -> split(() -> network.cut(0, VICTIM).cut(1, VICTIM), 1),
            "one-way split",
            () -> split(() -> network.drop(VICTIM, 0).drop(VICTIM, 1), 1),
            "leave, 1 against 1, join",
            this::leaveSplitAndJoin,
            "lost health connection",
            this::loseHealthConnections,
            "restart of PostgreSQL",
            this::restartServer,
            "abandoned queries",
            this::abandonQueries));
  }

  Stream<String> scenarios() {
    List<String> names = List.copyOf(faults().keySet());
    Random random = new Random(Long.getLong("seed", 0));
    long until = System.nanoTime() + TimeUnit.MINUTES.toNanos(Integer.getInteger("minutes", 0));
    return Stream.concat(
        names.stream().filter(name -> !SLOW_FAULTS.contains(name)),
        Stream.generate(() -> names.get(random.nextInt(names.size())))
            .takeWhile(name -> System.nanoTime() < until));
  }

  @ParameterizedTest
  @FieldSource("SLOW_FAULTS")
  void theBudgetHoldsThroughTheOtherFaults(String fault) throws SQLException {
    theBudgetHolds(fault);
  }

  @ParameterizedTest
  @MethodSource("scenarios")
  void theBudgetHolds(String fault) throws SQLException {
    watch.reset();
    loads.clear();
    fleet
        .all()
        .forEach(
            node ->
                loads.add(
                    new Load()
                        .add(
                            BUDGET,
                            () -> node.app("preferQueryMode", "simple"),
                            transfers.taking(0.1))));
    try {
      awaitEvenShares();
      faults().get(fault).run();
      awaitEvenShares();
    } finally {
      network.heal();
      loads.forEach(Load::close);
    }
    assertThat(watch.peak()).isEqualTo(BUDGET);
    assertThat(loads.subList(0, VICTIM)).allSatisfy(load -> assertThat(load.errors()).isEmpty());
    transfers.audit(server, database);
  }

  private void awaitEvenShares() {
    await()
        .untilAsserted(
            () ->
                assertThat(Sql.column(fleet.get(0).console("SHOW FLEET BUDGET"), "used"))
                    .containsExactly("4", "4", "4"));
    loads.forEach(load -> load.awaitRounds(20));
  }

  private long used(int node) {
    return fleet.get(node).pools("sv_active") + fleet.get(node).pools("sv_idle");
  }

  private static void timed(String what, Runnable wait) {
    long start = System.nanoTime();
    wait.run();
    System.out.println(
        "NOTE: " + what + " after " + (System.nanoTime() - start) / 1_000_000 + " ms");
  }

  private void kill() {
    // Under the load's name, or the fair queue would leave them only half of the connections.
    List<Wire> sleepers =
        Stream.generate(
                () ->
                    Wire.open(
                            fleet.get(VICTIM), "app", "application_name", "PostgreSQL JDBC Driver")
                        .send(new Script().query("select pg_sleep(600)")))
            .limit(4)
            .toList();
    await()
        .until(
            () ->
                server
                    .admin(
                        database,
                        "select count(*) from pg_stat_activity where query = 'select pg_sleep(600)'")
                    .equals("4"));
    fleet.get(VICTIM).kill();
    if (server.version() < 14) {
      // Such a server notices a lost client only when its query ends.
      server.admin(
          database,
          "select pg_cancel_backend(pid) from pg_stat_activity where query = 'select pg_sleep(600)'");
    }
    timed(
        "a killed node's slots were in use",
        () -> await().until(() -> used(0) + used(1) == BUDGET));
    sleepers.forEach(Wire::close);
    fleet.get(VICTIM).start();
  }

  private void freeze(boolean evict) {
    int logged = fleet.get(0).log().length();
    fleet.get(VICTIM).signal("STOP");
    try {
      await()
          .until(
              () ->
                  fleet.get(0).console("SHOW FLEET BUDGET").stream()
                      .anyMatch(row -> row.get("node").equals("n2") && row.get("budget") == null));
      loads.get(0).awaitRounds(50);
      if (evict) {
        // It is refused until the node has been silent for long enough.
        await().until(() -> fleet.get(0).log().indexOf("node n2 is unreachable", logged) >= 0);
        fleet.get(0).console("FLEET EVICT n2");
        await().until(() -> used(0) + used(1) == BUDGET);
      }
    } finally {
      fleet.get(VICTIM).signal("CONT");
    }
    timed("a thawed node was back", fleet::awaitWhole);
  }

  /** The node's clients go, and its slots must cross the split, and then come back. */
  private void split(Runnable cut, int across) {
    cut.run();
    fleet.awaitUp(VICTIM, 1);
    await()
        .until(
            () ->
                fleet.get(VICTIM).console("SHOW FLEET BUDGET").stream()
                    .anyMatch(
                        row -> row.get("node").equals("n" + across) && row.get("budget") == null));
    loseHealthConnections();
    loads.get(VICTIM).close();
    assertThat(loads.get(VICTIM).errors()).isEmpty();
    await().until(() -> used(VICTIM) <= 1);
    loads.set(
        VICTIM,
        new Load()
            .add(
                BUDGET,
                () -> fleet.get(VICTIM).app("preferQueryMode", "simple"),
                transfers.taking(0.1)));
    await().until(() -> used(VICTIM) >= 3);
    loads.get(VICTIM).awaitRounds(150);
    network.heal();
    timed("a split had merged", fleet::awaitWhole);
  }

  private void leaveSplitAndJoin() {
    fleet.get(VICTIM).console("DRAIN");
    assertThat(fleet.get(VICTIM).exitStatus()).isZero();
    await().until(() -> used(0) == BUDGET / 2 && used(1) == BUDGET / 2);
    network.cut(0, 1);
    fleet.awaitUp(0, 1);
    loads.subList(0, VICTIM).forEach(load -> load.awaitRounds(200));
    network.heal();
    timed("a split had merged", fleet::awaitWhole);
    fleet.get(VICTIM).start();
  }

  private void loseHealthConnections() {
    String health = " from pg_stat_activity where usename = 'health'";
    server.admin("postgres", "select count(pg_terminate_backend(pid))" + health);
    loads.forEach(load -> load.awaitRounds(40));
    await().until(() -> server.admin("postgres", "select count(*)" + health).equals("3"));
  }

  /** Transactions that it cuts fail, so their clients are not among those who must see no error. */
  private void restartServer() {
    server.stop().start();
    loads.forEach(load -> load.awaitRounds(20).forgetErrors());
  }

  private void abandonQueries() {
    for (int round = 0; round < 5; round++) {
      List<Wire> clients =
          fleet.all().stream()
              .map(node -> Wire.open(node, "app").send(new Script().query("select pg_sleep(600)")))
              .toList();
      await()
          .until(
              () ->
                  server
                      .admin(
                          database,
                          "select count(*) from pg_stat_activity where query = 'select pg_sleep(600)' and backend_start is not null")
                      .equals("3"));
      clients.forEach(Wire::close);
      await()
          .until(
              () ->
                  server
                      .admin(
                          database,
                          "select count(*) from pg_stat_activity where query = 'select pg_sleep(600)'")
                      .equals("0"));
    }
  }
}
