package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Story;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Wire;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A client reaches only its own statements, role, sequence values, locks and cursors. */
class OwnStateIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String DATABASE = SERVER.newDatabase();
  private static final String LOCKS =
      "select count(*) from pg_locks join pg_database d on d.oid = database where locktype = 'advisory' and datname = current_database()";
  private static Pooler node;

  @BeforeAll
  static void start() {
    SERVER.admin(
        DATABASE,
        """
        create role deputy login password 'deputy-secret'; create role other; grant other to deputy;
        alter role deputy set role = other; alter role deputy set app.tenant = 'usual';
        create table orders (id serial); create table lines (id serial); create table plain (n int);
        create sequence cached cache 100;
        grant all on all tables in schema public to public; grant all on all sequences in schema public to public""");
    node =
        new Pooler(
            """
            [databases]
            app = %1$s pool_size=1
            four = %1$s pool_size=4
            capped = %1$s pool_size=20 max_db_connections=2
            """
                .formatted(SERVER.entry(DATABASE)));
    node.write(
        "users",
        Stream.of("alice", "deputy", "admin")
            .map(user -> "\"%s\" \"%s\"\n".formatted(user, Endpoint.password(user)))
            .collect(Collectors.joining()));
    node.start();
  }

  @AfterAll
  static void stop() {
    node.close();
  }

  /** Each gives a client's use of a name that it never prepared. */
  static Stream<Function<String, Script>> usesOfAName() {
    return Stream.of(
        name -> new Script().run(name).sync(),
        name -> new Script().describe('S', name).sync(),
        name -> new Script().close('S', name).sync(),
        name -> new Script().query("execute " + name),
        name -> new Script().extended("execute " + name).sync(),
        name -> new Script().query("deallocate " + name),
        name -> new Script().query("prepare " + name + " as select 'mine'; execute " + name),
        name -> new Script().parse(name, "select 'mine'").run(name).close('S', name).sync());
  }

  @ParameterizedTest
  @MethodSource("usesOfAName")
  void ourNameForAStatementMeansNothingToAnotherClient(Function<String, Script> use) {
    try (Wire owner = Wire.open(node, "app");
        Wire stranger = Wire.open(node, "app");
        Wire direct = Wire.open(SERVER, DATABASE)) {
      owner.query("deallocate all");
      owner.ask(new Script().parse("s", "select 'secret'").sync());
      Script script =
          use.apply(
              stranger.value(
                  "select name from pg_prepared_statements order by statement like '%secret%' desc"));
      assertThat(stranger.ask(script)).isEqualTo(direct.ask(script));
      assertThat(owner.ask(new Script().run("s").sync())).contains("D secret");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "application_name | x | set role none | reset role",
        "application_name | x | select set_config('role', 'none', false) | discard all",
        "role | none | set role other | reset role",
        "role | other | set role none | reset all",
        "app.tenant | mine | set app.tenant = 'next' | reset app.tenant",
        "app.tenant | mine | set app.tenant = '' | select set_config('app.tenant', null, false) is null"
      })
  void aRolesDefaultsAreEachClientsOwnToLeave(
      String startup, String value, String change, String undo) {
    Story.both(
        () -> Wire.openAs("deputy", SERVER, DATABASE, startup, value),
        () -> Wire.openAs("deputy", node, "app", startup, value),
        (a, b, replies) -> {
          for (String sql : List.of(change, undo)) {
            a.query(sql);
            Stream.of(b, a, b)
                .forEach(
                    client ->
                        replies.add(
                            client.value("select current_user, current_setting('app.tenant')")));
          }
        });
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "select lastval()",
        "select pg_catalog.\"currval\"('orders_id_seq')",
        "begin | select lastval()",
        "begin | insert into plain values (1) | select lastval()",
        "begin | insert into lines default values | select currval('orders_id_seq'::regclass)",
        "begin | insert into lines default values | select currval(pg_get_serial_sequence('orders', 'id'))",
        "prepare last as select lastval() | execute last",
        "do $$ begin insert into plain values (lastval()); end $$"
      })
  void anotherClientsSequenceValueIsNeverRead(String steps) {
    for (boolean simple : List.of(true, false)) {
      assertThat(
              Story.both(
                  () -> Wire.open(SERVER, DATABASE),
                  () -> Wire.open(node, "app"),
                  (a, b, replies) -> {
                    a.query("insert into orders default values");
                    for (String sql : steps.split("\\|")) {
                      replies.addAll(
                          b.ask(
                              simple
                                  ? new Script().query(sql)
                                  : new Script().extended(sql).sync()));
                    }
                    b.query("rollback");
                  }))
          .contains("E 55000");
    }
    assertThat(Sql.column(node.console("SHOW HAZARDS"), "kind")).contains("sequence_value");
  }

  @Test
  void aTransactionReadsTheValuesThatItDrewItself() {
    try (Wire a = Wire.open(node, "app");
        Wire b = Wire.open(node, "app")) {
      b.query("insert into orders default values; insert into lines default values");
      a.query("begin");
      String id = a.value("insert into orders default values returning id");
      assertThat(a.value("select lastval()")).isEqualTo(id);
      assertThat(a.value("select currval(pg_get_serial_sequence('orders', 'id'))")).isEqualTo(id);
      Script bound = new Script().parse("", "select currval($1)");
      assertThat(a.ask(bound.run("", "orders_id_seq").run("", "lines_id_seq").sync()))
          .containsSubsequence("D " + id, "E 55000");
      a.query("rollback");
      b.query("insert into orders default values");
      assertThat(
              a.ask(
                  new Script()
                      .extended("insert into orders default values")
                      .extended("select lastval()")
                      .sync()))
          .contains("D " + (Integer.parseInt(id) + 2));
    }
  }

  @Test
  void aValueThatTheSameStatementDrawsDoesNotCostTheEarlierOnes() {
    try (Wire a = Wire.open(node, "app");
        Wire b = Wire.open(node, "app")) {
      b.query("insert into orders default values; insert into lines default values");
      a.query("begin");
      String order = a.value("insert into orders default values returning id");
      assertThat(
              a.value(
                  "insert into lines default values returning currval('orders_id_seq'), id = currval('lines_id_seq')"))
          .isEqualTo(order + "|t");
      a.query("rollback");
    }
  }

  @Test
  void anOlderValueOfItsOwnIsNotTakenForTheLatest() {
    try (Wire client = Wire.open(node, "capped");
        Wire other = Wire.open(node, "capped")) {
      node.console("RECONNECT capped");
      client.query("insert into orders default values");
      other.query("begin");
      String latest = client.value("insert into orders default values returning id");
      other.query("commit");
      assertThat(client.query("select lastval()")).containsAnyOf("D " + latest, "E 55000");
    }
  }

  @Test
  void clientsThatNeverAskForAValueUseUpNoSequencesCache() {
    try (Pooler fresh = Pooler.serving(DATABASE, "default_pool_size = 1");
        Wire a = Wire.open(fresh, "app");
        Wire b = Wire.open(fresh, "app")) {
      assertThat(Stream.of(a, b, a).map(client -> client.value("select nextval('cached')")))
          .containsExactly("1", "2", "3");
    }
  }

  @Test
  void onlyOneClientWinsALockAndItGoesWithThatClient() {
    List<Wire> clients = Stream.generate(() -> Wire.open(node, "four")).limit(8).toList();
    assertThat(clients.stream().map(client -> client.value("select pg_try_advisory_lock(8)")))
        .containsOnlyOnce("t");
    clients.forEach(Wire::close);
    await().until(() -> SERVER.admin(DATABASE, LOCKS).equals("0"));
  }

  @Test
  void moreThanHalfOfAPoolCanBePinned() {
    List<Wire> clients = Stream.generate(() -> Wire.open(node, "four")).limit(4).toList();
    for (int lock = 0; lock < 3; lock++) {
      assertThat(clients.get(lock).query("select pg_advisory_lock(" + lock + ")"))
          .noneMatch(reply -> reply.startsWith("N"));
    }
    for (int lock = 0; lock < 3; lock++) {
      assertThat(clients.get(3).value("select pg_try_advisory_lock(" + lock + ")")).isEqualTo("f");
    }
    clients.forEach(Wire::close);
    await().until(() -> SERVER.admin(DATABASE, LOCKS).equals("0"));
    await().until(() -> Sql.sum(node.console("SHOW HAZARDS"), "pinned") == 0);
  }

  @Test
  void aCancelDuringTheServersCheckLeavesNoClientWithAnothersName() {
    try (Wire a = Wire.open(node, "app", "application_name", "a");
        Wire b = Wire.open(node, "app", "application_name", "b")) {
      String backend = a.value("select pg_backend_pid()");
      node.console("SET server_check_delay = 0");
      whileFrozen(
          backend,
          () -> {
            b.send(new Script().query("select 1"));
            node.awaitPools("sv_active", 1);
            b.cancel();
          });
      assertThat(b.until("Z", 1)).containsExactly("E 57014", "Z I");
      node.console("RELOAD");
      assertThat(Stream.of(a, b, a).map(client -> client.value("show application_name")))
          .containsExactly("a", "b", "a");
    }
  }

  @Test
  void aCancelStopsTheClientsQueryAndNotOursThatGivesItsName() {
    try (Wire a = Wire.open(node, "app", "application_name", "a");
        Wire b = Wire.open(node, "app", "application_name", "b")) {
      whileFrozen(
          a.value("select pg_backend_pid()"),
          () -> {
            b.send(new Script().query("select pg_sleep(600)"));
            node.awaitPools("sv_active", 1);
            Unchecked.async(
                () -> {
                  b.cancel();
                  return true;
                });
            node.awaitPools("cl_active_cancel_req", 1);
          });
      assertThat(b.until("Z", 1)).endsWith("E 57014", "Z I");
      assertThat(Stream.of(b, a).map(client -> client.value("show application_name")))
          .containsExactly("b", "a");
    }
  }

  private static void whileFrozen(String backend, Runnable steps) {
    Shell.run("kill", "-STOP", backend).ok();
    try {
      steps.run();
    } finally {
      Shell.run("kill", "-CONT", backend).ok();
    }
  }
}
