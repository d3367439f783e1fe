package io.pgfleet.pool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Wire;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Pools in which pinned clients hold every server connection. */
class PinnedPoolIT {
  private static final Postgres SERVER = Postgres.shared();

  private final String database = SERVER.newDatabase();
  private final List<Wire> clients = new ArrayList<>();
  private Pooler node;

  @AfterEach
  void stop() {
    clients.forEach(Wire::close);
    node.close();
  }

  private Wire client(String user, String application) {
    Wire client = Wire.openAs(user, node, "app", "application_name", application);
    clients.add(client);
    return client;
  }

  private Wire pinned(String user) {
    Wire worker = client(user, "worker");
    assertThat(worker.value("select pg_try_advisory_lock(" + clients.size() + ")")).isEqualTo("t");
    return worker;
  }

  private List<Map<String, String>> pinProblems(String table) {
    return node.console(table).stream().filter(row -> row.get("kind").equals("pinned")).toList();
  }

  @Test
  void thePoolOpensOneMoreAsOftenAsThatIsPinnedTooAndShrinksAfterwards() {
    node = Pooler.serving(database, "default_pool_size = 2");
    List<Wire> workers =
        List.of(pinned("alice"), pinned("alice"), pinned("alice"), pinned("alice"));
    Wire first = client("alice", "web");
    Wire second = client("alice", "web");
    assertThat(first.query("begin")).endsWith("Z T");
    second.send(new Script().query("select 1"));
    node.awaitPools("cl_waiting", 1);
    assertThat(Sql.column(node.console("SHOW VITALS"), "limited_by")).contains("pool");
    assertThat(SERVER.backends(database)).isEqualTo(5);
    first.query("commit");
    assertThat(second.until("Z", 1)).contains("D 1");

    workers.get(0).close();
    workers.get(1).query("select pg_advisory_unlock_all()");
    await().until(() -> SERVER.backends(database) == 3);
    workers.forEach(Wire::close);
    await().until(() -> SERVER.backends(database) == 2);
    assertThat(node.log()).doesNotContain("reserve_pool");
  }

  @Test
  void aClientThatAlreadyWaitsIsServedWhenTheLastConnectionBecomesPinned() {
    node =
        Pooler.serving(
            database, "default_pool_size = 1\nreserve_pool_size = 1\nreserve_pool_timeout = 600");
    Wire worker = client("alice", "worker");
    Wire web = client("alice", "web");
    worker.query("begin; create temp table scratch (n int)");
    web.send(new Script().query("select 1"));
    node.awaitPools("cl_waiting", 1);
    worker.query("commit");
    assertThat(web.until("Z", 1)).contains("D 1");
    assertThat(node.log()).doesNotContain("reserve_pool");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "max_db_connections = 2",
        "max_user_connections = 2",
        "[pgfleet]\nconnection_budget = 2\nhealth_check_user = health",
        "[pgfleet]\nfleet_pool_size = 2"
      })
  void theOtherLimitsHoldAndTheWaitingClientIsToldOfThePins(String limit) {
    node = Pooler.serving(database, "default_pool_size = 1\n" + limit);
    Wire web = client("alice", "web");
    pinned("alice");
    pinned("alice");
    web.send(new Script().query("select 1"));
    await()
        .untilAsserted(
            () ->
                assertThat(pinProblems("SHOW PROBLEMS"))
                    .singleElement()
                    .satisfies(
                        row -> {
                          assertThat(row).containsEntry("severity", "error");
                          assertThat(row).containsEntry("clients", "1");
                          assertThat(row.get("detail")).contains("\"worker\"", "Raise ");
                        }));
    assertThat(SERVER.backends(database)).isEqualTo(2);

    node.console("SET query_wait_timeout = 0.1");
    assertThat(web.untilClosed()).noneMatch(reply -> reply.startsWith("D"));
    assertThat(web.lastError()).contains("2 server connections (pool_size 1; 2 pinned");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", " user=bob"})
  void aPoolThatPinsFillIsAProblemUntilTheyEnd(String forcedUser) {
    node =
        Pooler.start(
            "default_pool_size = 2\n[databases]\napp = " + SERVER.entry(database) + forcedUser);
    Wire worker = pinned("alice");
    assertThat(pinProblems("SHOW PROBLEMS")).isEmpty();
    client("alice", "report").query("create temp table scratch (n int)");
    for (String table : List.of("SHOW PROBLEMS", "SHOW FLEET PROBLEMS")) {
      assertThat(Sql.column(pinProblems(table), "detail"))
          .singleElement()
          .asString()
          .contains("\"worker\" (advisory_lock)", "\"report\" (temp_table)", "Raise pool_size");
    }
    assertThat(node.tool("status").output()).contains("Pinned clients fill pool app/");
    worker.close();
    await().until(() -> pinProblems("SHOW PROBLEMS").isEmpty());
  }

  @Test
  void aPoolOfPinnedConnectionsGetsOneFromABusyPoolUnderASharedLimit() {
    node = Pooler.serving(database, "max_db_connections = 3");
    Wire web = client("alice", "web");
    pinned("alice");
    pinned("alice");
    assertYields("bob", web);
  }

  @Test
  void aPoolOfPinnedConnectionsIsNotAskedToYieldInPlaceOfABusyPool() {
    node = Pooler.serving(database, "max_db_connections = 3");
    Wire web = client("health", "web");
    pinned("alice");
    pinned("alice");
    assertYields("bob", web);
  }

  /** Two clients of that user hand the last connection to each other, so it is never idle. */
  private void assertYields(String busyUser, Wire starved) {
    List<Wire> turns = new ArrayList<>(List.of(client(busyUser, "a"), client(busyUser, "b")));
    turns.get(0).query("begin");
    starved.send(new Script().query("select 1"));
    node.awaitPools("cl_waiting", 1);
    await()
        .until(
            () -> {
              turns.get(1).send(new Script().query("begin"));
              node.awaitPools("cl_waiting", 2);
              turns.get(0).query("commit");
              turns.get(1).until("Z", 1);
              turns.add(turns.remove(0));
              return node.pools("cl_waiting") == 0;
            });
    assertThat(starved.until("Z", 1)).contains("D 1");
  }

  @Test
  void sessionModeKeepsToThePoolsSize() {
    node = Pooler.serving(database, "default_pool_size = 1\npool_mode = session");
    Wire web = client("alice", "web");
    pinned("alice");
    web.send(new Script().query("select 1"));
    node.awaitPools("cl_waiting", 1);
    assertThat(Sql.column(node.console("SHOW VITALS"), "limited_by")).contains("pool");
    assertThat(pinProblems("SHOW PROBLEMS")).isEmpty();
  }
}
