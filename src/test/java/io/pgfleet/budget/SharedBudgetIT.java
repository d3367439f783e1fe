package io.pgfleet.budget;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Watch;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class SharedBudgetIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String WORK = "select pg_sleep(0.05)";

  @RegisterExtension static final SharedFixture LOADS = new SharedFixture(fixture -> {});

  private static Load on(Pooler node) {
    return LOADS.ownLoad(new Load()).add(20, node, "alice", WORK).add(20, node, "bob", WORK);
  }

  private static long used(Nodes fleet, String node) {
    return Sql.sum(
        fleet.get(2).console("SHOW FLEET BUDGET").stream()
            .filter(row -> row.get("node").equals(node))
            .toList(),
        "used");
  }

  @Test
  void threeNodesShareThirtyConnectionsAndLendThemToTheBusyOne() throws Exception {
    String database = SERVER.newDatabase();
    try (Watch watch = new Watch(SERVER, database);
        Nodes fleet =
            Nodes.start(
                3,
                Pooler.app(database)
                    + "default_pool_size = 20\n[pgfleet]\nconnection_budget = 30\nhealth_check_user = health")) {
      List<Load> loads = fleet.all().stream().map(SharedBudgetIT::on).toList();
      loads.forEach(load -> load.awaitRounds(300));
      await()
          .untilAsserted(
              () ->
                  assertThat(fleet.get(1).console("SHOW FLEET BUDGET"))
                      .hasSize(3)
                      .allSatisfy(
                          row ->
                              assertThat(row)
                                  .containsAllEntriesOf(
                                      Map.of(
                                          "budget", "30", "granted", "10", "used", "10", "fenced",
                                          "1"))));
      await()
          .untilAsserted(
              () ->
                  assertThat(fleet.get(1).console("SHOW FLEET POOLS"))
                      .filteredOn(row -> row.get("database").equals("app"))
                      .hasSize(2)
                      .allMatch(
                          row ->
                              Integer.parseInt(row.get("cl_active"))
                                      + Integer.parseInt(row.get("cl_waiting"))
                                  == 60));

      loads.subList(1, 3).forEach(Load::close);
      long start = System.nanoTime();
      await().until(() -> used(fleet, "n0") == 28);
      System.out.println(
          "the busy node had 28 connections after "
              + (System.nanoTime() - start) / 1_000_000
              + " ms");
      loads.get(0).awaitRounds(300).close();

      assertThat(loads).allSatisfy(load -> assertThat(load.errors()).isEmpty());
      assertThat(watch.peak()).isEqualTo(30);
    }
  }

  @Test
  void autoLeavesRoomForTheReservedTheDirectAndTheHealthConnections() throws Exception {
    try (Postgres server =
            Postgres.create("max_connections = 20", "superuser_reserved_connections = 3").start();
        Pooler node =
            Pooler.start(
                "[databases]\napp = "
                    + server.entry("postgres")
                    + "\n[pgfleet]\nconnection_budget = auto\ndirect_connections = 4\nhealth_check_user = health");
        Load load = on(node)) {
      await()
          .untilAsserted(
              () ->
                  assertThat(node.console("SHOW FLEET BUDGET").get(0))
                      .containsAllEntriesOf(Map.of("budget", "12", "used", "12")));
      assertThat(load.awaitRounds(200).errors()).isEmpty();
      assertThat(server.backends("postgres")).isLessThanOrEqualTo(13);
      assertThat(node.log()).doesNotContain("cluster listening");
    }
  }
}
