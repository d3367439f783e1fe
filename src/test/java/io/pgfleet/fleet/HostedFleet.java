package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Network;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Transfers;
import io.pgfleet.fixture.Wire;
import java.util.List;
import java.util.stream.IntStream;

/** Three nodes with a budget and their server, each on a host of its own. */
final class HostedFleet {
  static final int BUDGET = 12;
  static final int HTTP_PORT = 9127;
  static final int SERVER_HOST = 3;

  final Network network;
  final Postgres server;
  final String database;
  final Nodes nodes;
  private int pushes;

  /** The nodes are not yet started. */
  HostedFleet(SharedFixture fixture) {
    network = fixture.own(new Network(4));
    server =
        fixture
            .own(Postgres.create())
            .inside(network.namespace(SERVER_HOST), network.address(SERVER_HOST))
            .start();
    database = server.newDatabase();
    server.admin(database, Transfers.SCHEMA + "; grant pg_signal_backend to health");
    String ini =
        "log_connections = 0\n[databases]\napp = %s\n[pgfleet]\ndrain_timeout = 1\nhealth_check_user = health\nconnection_budget = %d"
            .formatted(server.entry(database), BUDGET);
    nodes = fixture.own(new Nodes(3, ini)).on(network);
    IntStream.range(0, 3)
        .forEach(
            i ->
                nodes
                    .get(i)
                    .environment("PGFLEET_HTTP_LISTEN", network.address(i) + ":" + HTTP_PORT));
  }

  /** Each node with its state, as one of them shows it. */
  List<String> states(int seenBy) {
    return nodes.get(seenBy).console("SHOW FLEET NODES").stream()
        .map(row -> row.get("node") + " " + row.get("state"))
        .toList();
  }

  void awaitStates(int seenBy, String... expected) {
    await()
        .untilAsserted(
            () ->
                assertThat(states(seenBy))
                    .as(nodes.get(seenBy)::log)
                    .containsExactlyInAnyOrder(expected));
  }

  /** The result of a push for each node. */
  List<String> push(int through) {
    return Sql.column(
        nodes.get(through).console("FLEET SET query_wait_timeout = " + (100 + ++pushes)), "result");
  }

  /** Cancels a query of one node through another. */
  void cancel(int serving, int through) {
    try (Wire client =
        Wire.open(nodes.get(serving), "app").send(new Script().query("select pg_sleep(600)"))) {
      await()
          .until(
              () ->
                  server
                      .admin(
                          database,
                          "select count(*) from pg_stat_activity where state = 'active' and query = 'select pg_sleep(600)'")
                      .equals("1"));
      Wire.cancel(nodes.get(through), client.key());
      assertThat(client.until("Z", 1)).endsWith("E 57014", "Z I");
    }
  }
}
