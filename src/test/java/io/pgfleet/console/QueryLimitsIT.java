package io.pgfleet.console;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Wire;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** An operator stops one statement on every node, and other work goes on. */
class QueryLimitsIT {
  private static final Postgres SERVER = Postgres.shared();

  /** It waits for the lock of its argument, and counts as a plain read. */
  private static final String SLOW = "select wait_for(%s)";

  private static final String LOCKING = "select pg_advisory_xact_lock_shared(%s)";
  private static final String SHAPE = "select wait_for(?)";

  private static String database;
  private static Nodes fleet;
  private static String id;

  private final List<Wire> wires = new ArrayList<>();

  enum Form {
    SIMPLE,
    UNNAMED,
    PREPARED;

    Script run(String sql, int lock) {
      return switch (this) {
        case SIMPLE -> new Script().query(sql.formatted(lock));
        case UNNAMED -> new Script().parse("", sql.formatted("$1")).run("", "" + lock).sync();
        case PREPARED -> new Script().run("slow", "" + lock).sync();
      };
    }
  }

  @BeforeAll
  static void start() {
    database = SERVER.newDatabase();
    SERVER.admin(
        database,
        "create function wait_for(bigint) returns void language internal stable as 'pg_advisory_xact_lock_shared_int8'; create table log (n int); grant all on log to public");
    fleet =
        Nodes.start(
            2,
            """
        [databases]
        app = %1$s
        one = %1$s pool_size=1
        lazy = %1$s lazy_transactions=on
        session = %1$s pool_mode=session
        """
                .formatted(SERVER.entry(database)));
    fleet.get(0).ask(SLOW.formatted(0), "alice");
    id = idOf(fleet.get(0), SHAPE);
  }

  @AfterAll
  static void stop() {
    fleet.close();
  }

  @AfterEach
  void tidy() {
    wires.forEach(Wire::close);
    fleet
        .get(0)
        .console("SHOW LIMITS")
        .forEach(row -> fleet.get(0).console("FLEET UNLIMIT QUERY " + row.get("query_id")));
    awaitBlocked(0);
  }

  private static String idOf(Pooler node, String shape) {
    return node.console("SHOW QUERIES").stream()
        .filter(row -> row.get("query").equals(shape))
        .findFirst()
        .orElseThrow()
        .get("query_id");
  }

  private Wire client(int node, String pool) {
    Wire wire = Wire.open(fleet.get(node), pool);
    wires.add(wire);
    wire.ask(new Script().parse("slow", SLOW.formatted("$1")).sync());
    return wire;
  }

  private Wire lock() {
    Wire locker = Wire.open(SERVER, database);
    wires.add(locker);
    locker.query("select pg_advisory_lock(1)");
    return locker;
  }

  private static void awaitBlocked(int count) {
    await()
        .untilAsserted(
            () ->
                assertThat(
                        SERVER.admin(
                            database,
                            "select count(*) from pg_stat_activity where wait_event = 'advisory' and datname = current_database()"))
                    .isEqualTo("" + count));
  }

  static Stream<Arguments> everyWay() {
    return Stream.of(Form.values())
        .flatMap(
            form ->
                Stream.of("app", "lazy", "session")
                    .flatMap(
                        pool ->
                            Stream.of(
                                Arguments.of(form, pool, false), Arguments.of(form, pool, true))));
  }

  @ParameterizedTest
  @MethodSource("everyWay")
  void oneRunsAndTheRestAreRefusedAndKeepTheirConnection(
      Form form, String pool, boolean inTransaction) {
    Wire locker = lock();
    Wire first = client(1, pool);
    Wire second = client(1, pool);
    fleet.get(0).console("FLEET LIMIT QUERY '" + id + "' TO 1");
    if (inTransaction) {
      first.query("begin");
      second.query("begin");
    }
    first.send(form.run(SLOW, 1));
    awaitBlocked(1);
    assertThat(second.ask(form.run(SLOW, 0))).endsWith("E 53400", inTransaction ? "Z E" : "Z I");
    assertThat(second.lastError()).contains(id + " is limited to 1");
    assertThat(fleet.get(0).console("SHOW FLEET LIMITS"))
        .singleElement()
        .satisfies(
            row ->
                assertThat(row)
                    .containsAllEntriesOf(
                        Map.of(
                            "query_id",
                            id,
                            "query",
                            SHAPE,
                            "max_running",
                            "1",
                            "running",
                            "1",
                            "refused",
                            "1",
                            "author",
                            "admin@n0")));
    second.query("rollback");
    assertThat(second.value("select 2")).isEqualTo("2");
    locker.close();
    assertThat(first.until("Z", 1)).contains("C SELECT 1");
    assertThat(second.ask(form.run(SLOW, 0))).contains("C SELECT 1");
  }

  @ParameterizedTest
  @EnumSource
  void aRefusalRollsBackTheWritesBeforeIt(Form form) {
    Wire client = client(0, "app");
    fleet.get(0).console("FLEET LIMIT QUERY " + id.toUpperCase(Locale.ROOT) + " TO 0");
    client.send(new Script().extended("insert into log values (1)"));
    assertThat(client.ask(form.run(SLOW, 0))).endsWith("E 53400", "Z I");
    assertThat(client.value("select count(*) from log")).isEqualTo("0");
  }

  @Test
  void aNewLimitEmptiesTheQueueAndRefusesWithoutAConnection() {
    lock();
    List<Wire> flood = Stream.generate(() -> client(0, "one")).limit(4).toList();
    flood.get(0).send(Form.SIMPLE.run(SLOW, 1));
    awaitBlocked(1);
    flood.subList(1, 3).forEach(client -> client.send(Form.PREPARED.run(SLOW, 1)));
    fleet.get(0).awaitPools("cl_waiting", 2);
    fleet.get(1).console("FLEET LIMIT QUERY " + id + " TO 1");
    flood.get(3).send(Form.UNNAMED.run(SLOW, 1));
    flood
        .subList(1, 4)
        .forEach(client -> assertThat(client.until("Z", 1)).containsExactly("E 53400", "Z I"));
    flood.get(0).close();
    await().until(() -> Sql.sum(fleet.get(0).console("SHOW LIMITS"), "running") == 0);
  }

  @Test
  void aCancelStopsTheStatementOnEveryNodeAndNoOther() {
    Wire locker = lock();
    Wire read = client(0, "app").send(Form.PREPARED.run(SLOW, 1));
    Wire behindBegin =
        client(1, "app").send(new Script().extended("BEGIN").extended(SLOW.formatted(1)).sync());
    Wire innocent = client(1, "app").send(Form.SIMPLE.run(LOCKING, 1));
    awaitBlocked(3);
    assertThat(Sql.column(fleet.get(0).console("SHOW FLEET ACTIVITY"), "query_id"))
        .hasSize(3)
        .filteredOn(id::equals)
        .hasSize(2);
    assertThat(Sql.column(fleet.get(0).console("FLEET CANCEL QUERY " + id), "cancelled"))
        .containsExactly("1", "1");
    assertThat(read.until("Z", 1)).endsWith("E 57014", "Z I");
    assertThat(behindBegin.until("Z", 1)).endsWith("E 57014", "Z E");
    locker.close();
    assertThat(innocent.until("Z", 1)).endsWith("C SELECT 1", "Z I");
  }

  @Test
  void aNodeThatJoinsObeysALimitAndOperatorsSeeIt() {
    fleet.get(1).kill();
    fleet.get(0).console("FLEET LIMIT QUERY " + id + " TO 0");
    fleet.get(1).start();
    assertThat(client(1, "app").query(SLOW.formatted(0))).containsExactly("E 53400", "Z I");
    fleet.awaitWhole();
    assertThat(Sql.column(fleet.get(1).console("SHOW FLEET PROBLEMS"), "detail"))
        .anyMatch(detail -> detail.contains(id + " is blocked by admin@n0"));
    fleet.get(0).awaitLog("command=\"FLEET LIMIT QUERY " + id + " TO 0\" outcome=ok");
    fleet.get(1).console("FLEET UNLIMIT QUERY " + id);
    assertThat(client(1, "app").query(SLOW.formatted(0))).contains("C SELECT 1");
    assertThat(idOf(fleet.get(1), SHAPE)).isEqualTo(id);
  }

  @Test
  void aLimitEndsWhenItsTimeIsUp() {
    fleet.get(0).console("FLEET LIMIT QUERY " + id + " TO 0 FOR 1");
    await().until(() -> fleet.get(0).console("SHOW FLEET LIMITS").isEmpty());
    assertThat(client(1, "app").query(SLOW.formatted(0))).contains("C SELECT 1");
  }

  @ParameterizedTest
  @CsvSource({
    "FLEET CANCEL QUERY, expected a query_id",
    "FLEET LIMIT QUERY 12 TO 1, expected a query_id",
    "FLEET LIMIT QUERY ID, expected FLEET LIMIT",
    "FLEET LIMIT QUERY ID TO -1, expected FLEET LIMIT",
    "FLEET LIMIT QUERY ID TO 1 FOR 0, expected FLEET LIMIT",
    "FLEET UNLIMIT QUERY ID, has no limit"
  })
  void aWrongCommandChangesNothing(String command, String error) {
    assertThatThrownBy(() -> fleet.get(0).console(command.replace("ID", id)))
        .hasMessageContaining(error);
    assertThat(fleet.get(0).console("SHOW FLEET LIMITS")).isEmpty();
  }

  @Test
  void onlyTheGlobalQueryTimeoutCountsTheQueue() {
    try (Pooler node =
            Pooler.serving(database, "default_pool_size = 1\n[users]\nalice = query_timeout=1");
        Wire holder = Wire.open(node, "app");
        Wire waiter = Wire.open(node, "app")) {
      holder.query("begin");
      waiter.send(new Script().query("select 1"));
      await().until(() -> node.pools("maxwait") >= 2);
      node.console("SET query_timeout = 1");
      waiter.untilClosed();
      assertThat(waiter.lastError()).contains("query_timeout");
    }
  }
}
