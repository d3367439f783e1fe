package io.pgfleet.pool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Watch;
import io.pgfleet.fixture.Wire;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PoolLimitsIT {
  private static final Postgres SERVER = Postgres.shared();
  private static Pooler node;

  private final String database = SERVER.newDatabase();

  @BeforeAll
  static void start() {
    node = Pooler.start("[pgfleet]\nthreads = 4");
  }

  @AfterAll
  static void stop() {
    node.close();
  }

  @AfterEach
  void leavesNothingBehind() {
    node.reload("");
    await().until(() -> node.console("SHOW POOLS").size() == 1);
  }

  private void configure(String ini) {
    node.reload(Pooler.app(database) + ini);
  }

  private static Wire inTransaction() {
    Wire client = Wire.open(node, "app");
    assertThat(client.query("begin")).endsWith("Z T");
    return client;
  }

  @Test
  void aPoolOfOneServesEveryLoopsClientsInTheOrderThatTheyCame() {
    configure("default_pool_size = 1");
    SERVER.admin(database, "create sequence turn; grant all on turn to public");
    List<Wire> clients =
        new ArrayList<>(Stream.generate(() -> Wire.open(node, "app")).limit(12).toList());
    Collections.shuffle(clients, new Random(1));
    try (Wire first = inTransaction()) {
      for (int i = 0; i < clients.size(); i++) {
        clients.get(i).send(new Script().query("select nextval('turn')"));
        node.awaitPools("cl_waiting", i + 1);
      }
      first.query("commit");
    }
    for (int i = 0; i < clients.size(); i++) {
      assertThat(clients.get(i).until("Z", 1)).contains("D " + (i + 1));
      clients.get(i).close();
    }
    assertThat(SERVER.backends(database)).isOne();
  }

  @Test
  void aPoolOfOneStarvesNoBusyClient() throws Exception {
    configure("default_pool_size = 1");
    List<Load> clients =
        Stream.generate(() -> new Load().add(1, node, "alice", "select 1")).limit(9).toList();
    try (Watch watch = new Watch(SERVER, database)) {
      clients.forEach(client -> client.awaitRounds(50));
      clients.forEach(Load::close);
      assertThat(watch.peak()).isOne();
    }
    assertThat(clients).allMatch(client -> client.errors().isEmpty());
  }

  @ParameterizedTest
  @CsvSource({
    "default_pool_size = 3, 6",
    "max_db_connections = 3, 3",
    "max_user_connections = 2, 4",
    "max_db_connections = 1, 1"
  })
  void twoUsersStayWithinALimitAndBothAreServed(String limit, int most) throws Exception {
    configure(limit);
    try (Watch watch = new Watch(SERVER, database);
        Load alice = new Load().add(8, node, "alice", "select pg_sleep(0.01)");
        Load bob = new Load().add(8, node, "bob", "select pg_sleep(0.01)")) {
      await().until(() -> watch.peak() >= most);
      assertThat(alice.awaitRounds(30).errors()).isEmpty();
      assertThat(bob.awaitRounds(30).errors()).isEmpty();
      assertThat(watch.peak()).isEqualTo(most);
    }
  }

  @Test
  void theReserveOpensOnlyForAClientThatHasWaited() {
    configure("default_pool_size = 1\nreserve_pool_size = 1\nreserve_pool_timeout = 0.3");
    try (Wire first = inTransaction();
        Wire second = Wire.open(node, "app");
        Wire third = Wire.open(node, "app")) {
      long start = System.nanoTime();
      assertThat(second.query("begin")).endsWith("Z T");
      assertThat(Duration.ofNanos(System.nanoTime() - start))
          .isGreaterThanOrEqualTo(Duration.ofMillis(300));
      third.send(new Script().query("select 1"));
      await().until(() -> node.pools("maxwait") >= 1);
      assertThat(SERVER.backends(database)).isEqualTo(2);
      first.query("commit");
      assertThat(third.until("Z", 1)).contains("D 1");
    }
  }

  @Test
  void idleConnectionsCloseDownToTheMinimum() {
    configure("min_pool_size = 2\nserver_idle_timeout = 0.2");
    try (Wire client = Wire.open(node, "app")) {
      await().until(() -> SERVER.backends(database) == 2);
      Stream.generate(PoolLimitsIT::inTransaction)
          .limit(5)
          .toList()
          .forEach(
              busy -> {
                busy.query("commit");
                busy.close();
              });
      await().until(() -> SERVER.backends(database) == 2);
      node.awaitLog("server idle timeout");
      assertThat(client.value("select 1")).isEqualTo("1");
    }
  }

  @Test
  void aMinimumAboveTheUsersLimitDoesNotOpenAndCloseInALoop() {
    configure("min_pool_size = 5\nmax_user_connections = 2");
    try (Wire client = Wire.open(node, "app")) {
      node.awaitPools("sv_idle", 2);
      List<String> pids = Sql.column(node.console("SHOW SERVERS"), "remote_pid");
      client.query("select pg_sleep(1)");
      assertThat(Sql.column(node.console("SHOW SERVERS"), "remote_pid")).isEqualTo(pids);
    }
  }

  @Test
  void anOldConnectionIsReplaced() {
    configure("server_lifetime = 0.3\ndefault_pool_size = 1");
    try (Wire client = Wire.open(node, "app")) {
      String first = client.value("select pg_backend_pid()");
      await().until(() -> !client.value("select pg_backend_pid()").equals(first));
      node.awaitLog("server lifetime over");
    }
  }

  @Test
  void aClientThatWaitsTooLongIsToldThePoolsCounts() {
    configure("default_pool_size = 1\nquery_wait_timeout = 0.5");
    try (Wire first = inTransaction();
        Wire second = Wire.open(node, "app")) {
      assertThat(second.query("select 1")).containsExactly("E 08P01", "closed");
      assertThat(second.lastError())
          .contains("Mquery_wait_timeout", "1 server connections (pool_size 1)");
      assertThat(first.query("commit")).endsWith("Z I");
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"max_client_conn", "max_db_client_connections", "max_user_client_connections"})
  void oneClientTooManyIsRefusedByName(String limit) {
    configure(limit + " = 2");
    try (Wire first = Wire.open(node, "app");
        Wire second = Wire.open(node, "app")) {
      assertThatThrownBy(node::app).hasMessageContaining("(" + limit + ")");
      assertThat(first.value("select 1")).isEqualTo(second.value("select 1"));
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      query_timeout | select pg_sleep(60) | query timeout
      idle_transaction_timeout | begin | idle transaction timeout
      transaction_timeout | begin; select pg_sleep(60) | transaction timeout
      client_idle_timeout | select 1 | client_idle_timeout
      """)
  void aTimeoutEndsTheClientAndItsQuery(String setting, String sql, String reason) {
    configure("");
    try (Wire client = Wire.open(node, "app")) {
      client.send(new Script().query(sql));
      configure(setting + " = 0.5");
      assertThat(client.untilClosed()).endsWith("E 08P01", "closed");
      assertThat(client.lastError()).contains(reason);
    }
    await()
        .until(
            () ->
                SERVER
                    .admin(
                        database,
                        "select count(*) from pg_stat_activity where usename = 'alice' and state <> 'idle' and datname = current_database()")
                    .equals("0"));
  }

  @Test
  void aSilentClientIsClosedAtTheLoginTimeout() {
    configure("client_login_timeout = 1");
    try (Wire silent = new Wire(node);
        Wire slow = new Wire(node).write(Wire.startup(Wire.V3_0, "app", "alice"))) {
      assertThat(silent.untilClosed()).containsExactly("E 08P01", "closed");
      assertThat(slow.untilClosed()).containsExactly("R 10", "E 08P01", "closed");
      assertThat(slow.lastError()).contains("client_login_timeout");
    }
  }
}
