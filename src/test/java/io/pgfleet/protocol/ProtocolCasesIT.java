package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Story;
import io.pgfleet.fixture.Wire;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Conversations that have broken poolers. Each is played directly and through a pool of one. */
class ProtocolCasesIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String DIRECT = SERVER.newDatabase();
  private static Pooler node;

  @BeforeAll
  static void start() {
    node =
        Pooler.serving(SERVER.newDatabase(), "default_pool_size = 1\nmax_prepared_statements = 2");
  }

  @AfterAll
  static void stop() {
    node.close();
  }

  private static List<String> both(Story story) {
    return Story.both(
        () -> Wire.open(SERVER, DIRECT),
        () -> Wire.open(node, "app"),
        (a, b, replies) -> {
          a.query(ConversationGenerator.SCHEMA);
          story.play(a, b, replies);
          assertThat(b.query("select 'b is served'"))
              .containsExactly("T ?column?:25", "D b is served", "C SELECT 1", "Z I");
          assertThat(a.query("select 'a is in step'"))
              .containsExactly("T ?column?:25", "D a is in step", "C SELECT 1", "Z I");
        });
  }

  private static Script script() {
    return new Script();
  }

  /** Has the client push every other statement out of the server's cache. */
  private static void evict(Wire client) {
    for (int i = 0; i < 3; i++) {
      client.ask(script().close('S', "filler").parse("filler", "select " + i).sync());
    }
  }

  /** Not played directly, where a Close of this length ends the connection. */
  @Test
  void aStatementWithAVeryLongNameCanBeClosed() {
    String name = "n".repeat(16_384);
    try (Wire client = Wire.open(node, "app")) {
      for (String value : List.of("1", "2")) {
        assertThat(client.ask(script().parse(name, "select " + value).run(name).sync()))
            .contains("D " + value);
        assertThat(client.ask(script().close('S', name).close('S', name).sync()))
            .containsExactly("3", "3", "Z I");
      }
    }
  }

  @Test
  void aQueryThatComesInOneWriteWithTerminateGetsItsReply() {
    for (Script last :
        List.of(
            script().query("select 1"),
            script().query("set work_mem = 99").extended("select 2").sync(),
            script().query("begin").query("select pg_sleep(0.05)"))) {
      byte[] bytes = last.message('X').bytes();
      Story.both(
          () -> Wire.open(SERVER, DIRECT),
          () -> Wire.open(node, "app"),
          (a, b, replies) -> replies.addAll(a.write(bytes).untilClosed()));
    }
  }

  @Test
  void threeGroupsInOneWriteGetThreeResults() {
    assertThat(
            both(
                (a, b, replies) -> {
                  a.send(
                      script()
                          .extended("select 1")
                          .sync()
                          .extended("select 2 from pg_sleep(0.1)")
                          .sync()
                          .extended("select 3")
                          .sync());
                  b.send(script().query("select 'b'"));
                  replies.addAll(a.until("Z", 3));
                  replies.addAll(b.until("Z", 1));
                }))
        .containsSubsequence("D 1", "Z I", "D 2", "Z I", "D 3", "Z I", "D b");
  }

  @Test
  void aQueryAndAGroupInOneWriteKeepTheirServer() {
    assertThat(
            both(
                (a, b, replies) -> {
                  a.send(
                      script()
                          .query("select 1")
                          .parse("", "select 2 from pg_sleep(0.05)")
                          .describe('S', "")
                          .run("")
                          .sync());
                  b.send(script().query("select 'b'"));
                  replies.addAll(a.until("Z", 2));
                  replies.addAll(b.until("Z", 1));
                }))
        .containsSubsequence("D 1", "Z I", "D 2", "Z I", "D b");
  }

  @Test
  void aDescriptionComesAfterAFlushWithNoSync() {
    assertThat(
            both(
                (a, b, replies) -> {
                  replies.addAll(
                      a.send(script().parse("", "select $1::int").describe('S', "").flush())
                          .until("T", 1));
                  b.send(script().extended("select 'b'").sync());
                  replies.addAll(a.ask(script().run("", "7").sync()));
                  replies.addAll(b.until("Z", 1));
                }))
        .containsSubsequence("T int4:23", "D 7", "D b");
  }

  @Test
  void anExtendedCopyGetsOneReadyForQuery() {
    assertThat(
            both(
                (a, b, replies) -> {
                  replies.addAll(
                      a.send(script().extended("copy sink from stdin").sync()).until("G", 1));
                  replies.addAll(a.ask(script().data("1\t1\n").done().sync()));
                }))
        .endsWith("C COPY 1", "Z I")
        .containsOnlyOnce("Z I");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void dataAfterAFailedCopyIsDropped(boolean simple) {
    assertThat(
            both(
                (a, b, replies) -> {
                  replies.addAll(
                      a.send(
                              simple
                                  ? script().query("copy sink from stdin")
                                  : script().extended("copy sink from stdin").sync())
                          .until("G", 1));
                  replies.addAll(a.send(script().data("bad\n")).until("E", 1));
                  Script rest = script().data("1\t1\n").data("2\t2\n").done();
                  replies.addAll(a.ask(simple ? rest : rest.sync()));
                }))
        .endsWith("E 22P02", "Z I");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aSettingThatAFailedCopyRollsBackIsReported(boolean syncAfterError) {
    assertThat(
            both(
                (a, b, replies) -> {
                  a.query("set application_name = before");
                  a.query("begin; set application_name = during");
                  Script copy = script().extended("copy sink from stdin").sync().data("bad\n");
                  replies.addAll(a.send(syncAfterError ? copy.sync() : copy).until("E", 1));
                  replies.addAll(a.send(script().done().sync()).until("Z", syncAfterError ? 2 : 1));
                  replies.addAll(a.query("rollback"));
                }))
        .containsSubsequence("E 22P02", "S application_name before", "Z E");
  }

  @Test
  void theUnnamedStatementBelongsToItsClient() {
    assertThat(
            both(
                (a, b, replies) -> {
                  replies.addAll(a.ask(script().parse("", "select 'of a'").sync()));
                  replies.addAll(b.ask(script().parse("", "select 'of b'").sync()));
                  replies.addAll(a.ask(script().run("").sync()));
                  replies.addAll(a.query("select 1"));
                  replies.addAll(b.ask(script().run("").sync()));
                  replies.addAll(a.ask(script().run("").sync()));
                }))
        .containsSubsequence("D of a", "D of b", "E 26000");
  }

  @Test
  void aNameParsedRightAfterDeallocateAllLives() {
    assertThat(
            both(
                (a, b, replies) -> {
                  replies.addAll(
                      a.send(script().query("deallocate all").parse("new", "select 1").sync())
                          .until("Z", 2));
                  replies.addAll(a.ask(script().run("new").sync()));
                }))
        .contains("D 1");
  }

  @ParameterizedTest
  @ValueSource(strings = {"discard all", "deallocate all", "deallocate s"})
  void anotherClientCannotDropAStatement(String sql) {
    assertThat(
            both(
                (a, b, replies) -> {
                  replies.addAll(a.ask(script().parse("s", "select 1").sync()));
                  replies.addAll(b.ask(script().parse("s", "select 1").sync()));
                  replies.addAll(b.query(sql));
                  replies.addAll(a.ask(script().run("s").sync()));
                  replies.addAll(b.ask(script().run("s").sync()));
                }))
        .containsSubsequence("D 1", "E 26000");
  }

  @Test
  void aDuplicateAndAnUnknownNameAreOrdinaryErrors() {
    assertThat(
            both(
                (a, b, replies) -> {
                  replies.addAll(
                      a.ask(script().parse("s", "select 1").parse("s", "select 2").sync()));
                  replies.add(a.lastError().replaceAll("(?s).*\nM([^\n]*).*", "$1"));
                  replies.addAll(a.ask(script().run("unknown").sync()));
                  replies.addAll(a.ask(script().run("s", "one too many").sync()));
                  replies.add(a.lastError().replaceAll("(?s).*\nM([^\n]*).*", "$1"));
                  replies.addAll(a.ask(script().run("s").sync()));
                }))
        .containsSubsequence("E 42P05", "E 26000", "E 08P01", "D 1");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "deallocate s",
        "begin; deallocate s; commit",
        "begin; DEALLOCATE /* it */ PREPARE \"s\"; rollback"
      })
  void deallocateFreesAParsedName(String sql) {
    assertThat(
            both(
                (a, b, replies) -> {
                  replies.addAll(a.ask(script().parse("s", "select 1").sync()));
                  replies.addAll(a.query(sql));
                  replies.addAll(a.ask(script().parse("s", "select 2").run("s").sync()));
                }))
        .containsSubsequence("C DEALLOCATE", "D 2");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aSchemaChangeShowsToNewStatementsAndFailsOldOnes(boolean evicted) {
    assertThat(
            both(
                (a, b, replies) -> {
                  replies.addAll(a.ask(script().parse("s", "select * from shape").run("s").sync()));
                  b.query("alter table shape add column extra int default 2");
                  replies.addAll(
                      b.ask(
                          script()
                              .parse("s", "select * from shape")
                              .describe('S', "s")
                              .run("s")
                              .sync()));
                  if (evicted) {
                    evict(b);
                  }
                  replies.addAll(a.ask(script().run("s").sync()));
                  replies.addAll(a.ask(script().describe('S', "s").sync()));
                }))
        .containsSubsequence("D 1", "T a:23|extra:23", "D 1|2", "E 0A000", "E 0A000");
  }

  @Test
  void aParsedExecuteFollowsTheStatementThatItNames() {
    assertThat(
            both(
                (a, b, replies) -> {
                  a.ask(script().parse("early", "execute q").sync());
                  a.query("prepare q as select 7");
                  a.ask(script().parse("late", "execute q").sync());
                  evict(b);
                  replies.addAll(a.ask(script().run("early").sync()));
                  a.query("deallocate q");
                  replies.addAll(a.ask(script().run("late").sync()));
                }))
        .containsSubsequence("D 7", "E 26000");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void executeRunsAParsedPrepareOrDeallocate(boolean simple) {
    assertThat(
            both(
                (a, b, replies) -> {
                  a.ask(
                      script()
                          .parse("make", "prepare q as select 7")
                          .parse("drop", "deallocate q")
                          .parse("relay", "execute make")
                          .sync());
                  for (String sql :
                      List.of(
                          "execute relay",
                          "execute make",
                          "execute q",
                          "execute drop",
                          "execute q")) {
                    b.query("select 1");
                    replies.addAll(
                        a.ask(
                            simple ? script().query(sql) : script().parse("", sql).run("").sync()));
                  }
                }))
        .containsSubsequence("C PREPARE", "E 42P05", "D 7", "C DEALLOCATE", "E 26000");
  }

  @Test
  void valuesAreCountedBeforeAFailedTransactionIsNoticed() {
    assertThat(
            both(
                (a, b, replies) -> {
                  a.ask(script().parse("s", "select $1::int").sync());
                  evict(b);
                  a.query("begin; select 1 / 0");
                  replies.addAll(a.ask(script().run("s").sync()));
                  replies.addAll(a.ask(script().run("s", "1").sync()));
                  a.query("rollback");
                }))
        .containsExactly("E 08P01", "Z E", "E 25P02", "Z E");
  }

  /** A known difference: nothing can be prepared again until the transaction has ended. */
  @ParameterizedTest
  @ValueSource(strings = {"rollback; execute s", "selec; execute s"})
  void aFailedTransactionRefusesTheWholeQueryThatExecutesAnAbsentStatement(String sql) {
    try (Wire client = Wire.open(node, "app")) {
      client.ask(script().parse("s", "select 7").sync());
      client.query("begin; select 1 / 0");
      assertThat(client.query(sql)).containsExactly("E 25P02", "Z E");
      assertThat(client.query("rollback")).containsExactly("C ROLLBACK", "Z I");
      assertThat(client.query("execute s")).contains("D 7");
    }
  }

  @Test
  void anUnnamedStatementWithoutRowsIsDescribedInAFailedTransaction() {
    assertThat(
            both(
                (a, b, replies) -> {
                  a.ask(script().parse("begin", "begin").parse("", "rollback").sync());
                  b.query("select 1");
                  a.ask(script().run("begin").run("unknown").sync());
                  replies.addAll(a.ask(script().describe('S', "").run("").sync()));
                }))
        .containsExactly("t 0000", "n", "2", "C ROLLBACK", "Z I");
  }

  @Test
  void aQueryInAPipelineDoesNotHarmTheNextClient() {
    try (Wire a = Wire.open(node, "app");
        Wire b = Wire.open(node, "app")) {
      String first = b.value("select pg_backend_pid()");
      a.send(script().parse("", "select 1").run("").describe('P', "").query("select 2").sync())
          .until("Z", 2);
      assertThat(b.value("select pg_backend_pid()")).matches("\\d+").isNotEqualTo(first);
    }
  }

  @Test
  void statementsAreSharedAndCounted() {
    try (Pooler own = Pooler.serving(DIRECT, "default_pool_size = 1");
        Wire a = Wire.open(own, "app");
        Wire b = Wire.open(own, "app")) {
      a.ask(script().parse("x", "select $1::text", 25).parse("y", "select $1::text", 23).sync());
      b.ask(script().parse("z", "select $1::text", 25).sync());
      assertThat(a.ask(script().run("x", "1").run("y", "2").sync())).contains("D 1", "D 2");
      assertThat(b.value("select count(*) from pg_prepared_statements")).isEqualTo("2");
      assertThat(own.console("SHOW STATS").get(0))
          .containsAllEntriesOf(
              Map.of(
                  "total_client_parse_count",
                  "3",
                  "total_server_parse_count",
                  "3",
                  "total_bind_count",
                  "2"));
    }
  }

  @Test
  void aClientPastItsLimitOfStatementsIsToldAndGoesOn() {
    try (Wire client = Wire.open(node, "app")) {
      for (int batch = 0; batch < 10_000; batch += 500) {
        Script many = script();
        IntStream.range(batch, batch + 500).forEach(i -> many.parse("s" + i, "select " + i));
        assertThat(client.ask(many.sync())).containsOnly("1", "Z I");
      }
      assertThat(client.ask(script().parse("more", "select 1").run("more").sync()))
          .containsExactly("E 54000", "Z I");
      assertThat(client.lastError()).contains("a client may keep 10000");
      assertThat(client.ask(script().close('S', "s1").parse("more", "select 1").run("s7").sync()))
          .contains("D 7");
    }
  }

  @Test
  void aNewerProtocolIsNegotiatedDownOnce() {
    try (Wire client = new Wire(node)) {
      List<String> replies =
          client
              .write(Wire.startup(Wire.V3_0 + 9, "app", "alice", "_pq_.x", "1"))
              .logIn(Endpoint.password("alice"));
      assertThat(replies)
          .startsWith("v 00030002000000015f70715f2e7800")
          .endsWith("Z I")
          .filteredOn(reply -> reply.startsWith("v"))
          .hasSize(1);
      assertThat(client.key()).hasSize(36);
    }
  }
}
