package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Story;
import io.pgfleet.fixture.Wire;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A client cannot tell a lazy transaction from one that a server has. */
class LazyTransactionsIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String READ = "select n from item where id = 1";
  private static final String WRITE = "update item set n = n + 1 where id = 1";
  private static final String RESET = "update item set n = 0";

  private static final String SCHEMA =
      """
      create table item as select 1 id, 0 n, 'a' tenant;
      create table guarded as select * from item;
      alter table guarded enable row level security;
      create policy own on guarded using (tenant = current_setting('app.tenant', true));
      create view clock as select now() t;
      create view keyword_clock as select current_timestamp t;
      create view nested_clock as select t from clock;
      create view text_clock as select 'now'::text::timestamptz t;
      create function began() returns timestamptz language plpgsql stable as 'begin return now(); end';
      create function planner_support(internal) returns internal language internal as 'generate_series_int4_support';
      create function twice(int) returns int language plpgsql immutable support planner_support as 'begin return 2 * $1; end';
      grant all on all tables in schema public to public""";

  private static String database;
  private static Pooler node;

  @BeforeAll
  static void start() {
    database = SERVER.newDatabase();
    SERVER.admin(database, SCHEMA);
    SERVER.admin(
        "postgres",
        "alter role bob in database "
            + database
            + " set default_transaction_isolation = 'repeatable read'");
    node =
        Pooler.start(
            """
        [databases]
        app = %1$s pool_size=2
        one = %1$s pool_size=1
        eager = %1$s pool_size=2 lazy_transactions=off
        strict = %1$s pool_size=2 connect_query='set default_transaction_isolation = ''repeatable read\'''
        [users]
        oldhash = idle_transaction_timeout=1
        [pgfleet]
        lazy_transactions = on
        """
                .formatted(SERVER.entry(database)));
  }

  @AfterAll
  static void stop() {
    node.close();
  }

  private static List<String> both(Story story) {
    return Story.both(
        () -> Wire.open(SERVER, database),
        () -> Wire.open(node, "app"),
        (a, b, replies) -> {
          b.query(RESET);
          story.play(a, b, replies);
        });
  }

  private static long count(String column) {
    return Sql.sum(node.console("SHOW READS"), column);
  }

  private static Script query(String sql) {
    return new Script().query(sql);
  }

  private static Script extended(String sql) {
    return new Script().extended(sql).sync();
  }

  /**
   * Each way in which drivers begin a transaction and read, with the ReadyForQuery messages that it
   * gets.
   */
  static Stream<Arguments> openings() {
    return Stream.of(
        Arguments.of(query("BEGIN").query(READ), 2),
        Arguments.of(
            query("start transaction isolation level read committed, read only;").query(READ), 2),
        Arguments.of(query("begin read only").extended(READ).sync(), 2),
        Arguments.of(query("BEGIN").query("SET TRANSACTION READ ONLY").query(READ), 3),
        Arguments.of(extended("BEGIN").extended(READ).sync(), 2),
        Arguments.of(new Script().extended("BEGIN").extended(READ).sync(), 1),
        Arguments.of(new Script().parse("S_1", "BEGIN").run("S_1").extended(READ).sync(), 1),
        Arguments.of(
            new Script()
                .parse("", "begin")
                .bind("", "")
                .describe('P', "")
                .execute("", 1)
                .sync()
                .query(READ),
            2));
  }

  @ParameterizedTest
  @MethodSource("openings")
  void aTransactionThatOnlyReadsHoldsNoConnection(Script opening, int readies) {
    long ended = count("lazy_ended");
    both(
        (a, b, replies) -> {
          replies.addAll(a.send(opening).until("Z", readies));
          node.awaitPools("sv_active", 0);
          b.query(WRITE);
          replies.addAll(a.query(READ));
          replies.addAll(a.ask(extended("COMMIT")));
          replies.addAll(a.query("COMMIT"));
        });
    assertThat(count("lazy_ended")).isEqualTo(ended + 1);
  }

  @ParameterizedTest
  @MethodSource("openings")
  void aLaterWriteIsPartOfTheTransaction(Script opening, int readies) {
    both(
        (a, b, replies) -> {
          replies.addAll(a.send(opening).until("Z", readies));
          replies.addAll(a.send(query(WRITE).extended(WRITE).sync().query(READ)).until("Z", 3));
          replies.addAll(b.query(READ));
          replies.addAll(a.query("rollback"));
          replies.addAll(a.query(READ));
        });
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "begin|select 1 / 0|select 1|commit",
        "begin|select 1 / 0|" + WRITE + "|savepoint s|rollback to s|end",
        "begin|select 1 / 0|rollback and chain|" + WRITE + "|abort",
        "begin|begin|select 1|begin|rollback|rollback",
        "begin read only|select 1|commit and chain|" + WRITE + "|commit",
        "begin read only|select 1|set transaction read write|commit",
        "begin|select 1|set transaction isolation level serializable|commit",
        "begin|set transaction isolation level serializable|show transaction_isolation|commit",
        "begin read only|select current_setting('transaction_read_only')|commit",
        "begin read only deferrable|select setting from pg_settings where name = 'transaction_deferrable'|commit",
        "begin|select 1|savepoint s|select 1 / 0|rollback to s|" + WRITE + "|commit",
        "begin|select 1|set local work_mem = 99|show work_mem|commit|show work_mem",
        "begin|select 1|vacuum item|commit",
        "begin||select 1; " + WRITE + "|selec|commit",
        "set transaction read only|" + WRITE
      })
  void repliesEqualThoseOfPostgresql(String conversation) {
    for (Function<String, Script> form :
        List.<Function<String, Script>>of(
            LazyTransactionsIT::query, LazyTransactionsIT::extended)) {
      both(
          (a, b, replies) -> {
            Stream.of(conversation.split("\\|"))
                .forEach(sql -> replies.addAll(a.ask(form.apply(sql))));
            replies.addAll(b.query(READ));
          });
    }
  }

  /** Returns whether two reads of a transaction miss a commit between them. */
  private static boolean keepsItsSnapshot(Wire client, String... opening) {
    try (client) {
      Stream.of(opening).forEach(client::query);
      String first = client.value(READ);
      SERVER.admin(database, WRITE);
      return client.value(READ).equals(first);
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "begin isolation level repeatable read",
        "begin|set transaction isolation level serializable",
        "begin|set transaction_isolation = 'repeatable read'",
        "set default_transaction_isolation = serializable|begin",
        "set session characteristics as transaction isolation level repeatable read|begin",
        "select set_config('default_transaction_isolation', 'serializable', false)|begin",
        "begin isolation level serializable|commit and chain"
      })
  void aStricterLevelFromSqlIsNeverLazy(String opening) {
    assertThat(keepsItsSnapshot(Wire.open(node, "app"), opening.split("\\|"))).isTrue();
  }

  @Test
  void aStricterDefaultIsNeverLazy() {
    assertThat(keepsItsSnapshot(Wire.open(node, "app"), "begin")).isFalse();
    assertThat(keepsItsSnapshot(Wire.openAs("bob", node, "app"), "begin")).isTrue();
    assertThat(keepsItsSnapshot(Wire.open(node, "strict"), "begin")).isTrue();
    assertThat(
            keepsItsSnapshot(
                Wire.open(node, "app", "options", "-c default_transaction_isolation=serializable"),
                "begin"))
        .isTrue();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "now()",
        "CURRENT_TIMESTAMP",
        "localtime",
        "'now'::timestamptz",
        "age(timestamptz '2000-01-01') + transaction_timestamp()",
        "began()",
        "t from clock",
        "t from keyword_clock",
        "t from nested_clock",
        "t from text_clock"
      })
  void theTimeOfATransactionStandsStill(String time) {
    try (Wire client = Wire.open(node, "app")) {
      client.query("begin");
      client.query(READ);
      assertThat(client.value("select " + time)).isEqualTo(client.value("select " + time));
    }
  }

  /** As in PostGIS, the function has a support function whose volatility was never declared. */
  @Test
  void aPolicyAndAFunctionWithoutEffectsLeaveAReadPlain() {
    try (Wire client = Wire.open(node, "app", "options", "-c app.tenant=a")) {
      client.query("begin");
      assertThat(client.value("select twice(id) from guarded")).isEqualTo("2");
      node.awaitPools("sv_active", 0);
    }
  }

  @Test
  void manyOpenTransactionsShareOneConnection() {
    List<Wire> clients = Stream.generate(() -> Wire.open(node, "one")).limit(10).toList();
    for (String sql : List.of("begin", READ, READ, "commit")) {
      clients.forEach(
          client -> assertThat(client.query(sql)).endsWith(sql.equals("commit") ? "Z I" : "Z T"));
    }
    clients.forEach(Wire::close);
  }

  @Test
  void aCancelInTheQueueFailsTheTransaction() {
    try (Wire client = Wire.open(node, "one");
        Wire holder = Wire.open(node, "one")) {
      client.query("begin");
      client.query(READ);
      holder.query("begin; " + WRITE);
      client.send(query(WRITE));
      node.awaitPools("cl_waiting", 1);
      client.cancel();
      assertThat(client.until("Z", 1)).containsExactly("E 57014", "Z E");
      holder.query("rollback");
      assertThat(client.query(WRITE)).containsExactly("E 25P02", "Z E");
      assertThat(client.query("commit")).containsExactly("C ROLLBACK", "Z I");
    }
  }

  @Test
  void aPauseDoesNotWaitForALazyTransactionAndHoldsItsNextStatement() {
    try (Wire client = Wire.open(node, "one")) {
      client.query("begin");
      String before = client.value(READ);
      node.console("PAUSE one");
      client.send(query(WRITE));
      node.awaitPools("cl_waiting", 1);
      node.console("RESUME one");
      assertThat(client.until("Z", 1)).containsExactly("C UPDATE 1", "Z T");
      client.query("rollback");
      assertThat(client.value(READ)).isEqualTo(before);
    }
  }

  @Test
  void aClientThatLeavesCommitsNothing() {
    String before = SERVER.admin(database, READ);
    try (Wire client = Wire.open(node, "one")) {
      client.query("begin");
      client.send(query(WRITE).message('X')).untilClosed();
    }
    assertThat(node.value("one", "alice", READ)).isEqualTo(before);
  }

  @Test
  void aClientThatIdlesInALazyTransactionTimesOut() {
    try (Wire client = Wire.openAs("oldhash", node, "app")) {
      client.query("begin");
      client.untilClosed();
      assertThat(client.lastError()).contains("idle transaction timeout");
    }
  }

  @Test
  void aPoolWithoutLazyTransactionsCountsThoseThatWouldGain() {
    long before = count("lazy_possible");
    try (Wire client = Wire.open(node, "eager")) {
      Stream.of(
              READ,
              "begin",
              READ,
              READ,
              "commit",
              "begin",
              WRITE,
              READ,
              "commit",
              "begin isolation level serializable",
              READ,
              "commit")
          .forEach(client::query);
    }
    assertThat(count("lazy_possible")).isEqualTo(before + 1);
  }

  @Test
  void aDrainLetsALazyTransactionFinish() {
    try (Pooler leaving = Pooler.serving(database, "[pgfleet]\nlazy_transactions = on");
        Wire client = Wire.open(leaving, "app")) {
      client.query("begin");
      client.query(READ);
      leaving.console("DRAIN");
      assertThat(client.query(READ)).endsWith("Z T");
      assertThat(client.query(WRITE)).endsWith("Z T");
      assertThat(client.query("commit")).startsWith("C COMMIT");
    }
  }
}
