package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Story;
import io.pgfleet.fixture.Wire;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A client hears what it would hear directly, and as early. */
class NotificationsIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String DATABASE = SERVER.newDatabase();
  private static Pooler node;

  @BeforeAll
  static void start() {
    SERVER.admin(
        DATABASE,
        "create function ring() returns void language sql as $$ select pg_notify('bell', 'hidden') $$");
    node =
        Pooler.start(
            """
            [databases]
            app = %1$s pool_size=2
            tight = %1$s max_db_connections=2
            """
                .formatted(SERVER.entry(DATABASE)));
  }

  @AfterAll
  static void stop() {
    node.close();
  }

  private static List<String> both(Story story) {
    return Story.both(() -> Wire.open(SERVER, DATABASE), () -> Wire.open(node, "app"), story);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"listen bell", "begin; listen bell; commit", "do $$ begin listen bell; end $$"})
  void nothingIsMissedJustAfterTheCommandHasCompleted(String listen) {
    try (Wire sender = Wire.open(SERVER, DATABASE)) {
      for (int round = 0; round < 10; round++) {
        try (Wire client = Wire.open(node, "app")) {
          client.send(
              round % 2 == 0 || listen.startsWith("begin")
                  ? new Script().query(listen)
                  : new Script().extended(listen).sync());
          client.until("C", listen.startsWith("begin") ? 3 : 1);
          sender.query("notify bell, 'first'; commit; notify bell, 'second'");
          assertThat(client.until("A", 1)).endsWith("A bell first");
          assertThat(client.until("A", 1)).endsWith("A bell second");
        }
      }
    }
  }

  @Test
  void norWhileTheQueryThatListenedGoesOn() {
    assertThat(
            both(
                (a, b, replies) -> {
                  b.query("begin; select pg_advisory_xact_lock(3)");
                  a.send(
                      new Script()
                          .query("listen bell; commit; begin; select pg_advisory_xact_lock(3)"));
                  await()
                      .until(
                          () ->
                              SERVER
                                  .admin(
                                      DATABASE,
                                      "select count(*) from pg_stat_activity where wait_event = 'advisory' and datname = current_database()")
                                  .equals("1"));
                  b.query("notify bell, 'meanwhile'; commit");
                  replies.addAll(a.until("Z", 1));
                  replies.addAll(a.query("commit"));
                }))
        .endsWith("C COMMIT", "A bell meanwhile", "Z I");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "notify bell, 'own'",
        "select ring()",
        "listen other; notify bell, '1'; notify other, '2'; notify bell, '3'",
        "listen other; unlisten bell; notify bell, 'gone'; notify other, 'new'",
        "notify bell, 'named'; set application_name = 'renamed'"
      })
  void itsOwnComeBeforeReadyForQueryInAPipelineToo(String sql) {
    assertThat(
            both(
                (a, b, replies) -> {
                  a.query("listen bell");
                  replies.addAll(a.query(sql));
                  replies.addAll(
                      a.send(new Script().query(sql).query("select 1").query(sql)).until("Z", 3));
                }))
        .anyMatch(reply -> reply.startsWith("A "));
  }

  @Test
  void itsOwnComeBeforeTheFirstOfSeveralSyncs() {
    Script script =
        new Script().extended("notify bell, 'own'").extended("listen bell").sync().sync();
    assertThat(both((a, b, replies) -> replies.addAll(a.send(script).until("Z", 2))))
        .endsWith("A bell own", "Z I", "Z I");
  }

  @ParameterizedTest
  @ValueSource(strings = {"1\n", "not a number\n"})
  void aListenersCopyGetsTheDataBehindItsSyncs(String row) {
    Script script =
        new Script()
            .extended("copy numbers from stdin")
            .sync()
            .sync()
            .data(row)
            .sync()
            .done()
            .sync();
    assertThat(
            both(
                (a, b, replies) -> {
                  a.query("listen bell; create temp table numbers (n int)");
                  replies.addAll(a.send(script).send(new Script().query("select 7")).until("D", 1));
                }))
        .contains(row.startsWith("1") ? "C COPY 1" : "E 22P02");
  }

  @Test
  void whatWasNotifiedBeforeAQueryComesByItsEnd() {
    try (Wire client = Wire.open(node, "app");
        Wire sender = Wire.open(SERVER, DATABASE)) {
      client.query("listen bell");
      for (int round = 0; round < 100; round++) {
        sender.query("notify bell, '" + round + "'");
        assertThat(client.query("select 1")).containsOnlyOnce("A bell " + round);
      }
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"commit", "rollback"})
  void aListenTakesEffectAtItsCommitAndNoSooner(String end) {
    both(
        (a, b, replies) -> {
          a.query("begin");
          a.query("listen bell");
          b.query("notify bell, 'too early'");
          replies.addAll(a.query(end));
          replies.addAll(a.query("notify bell, 'in time'"));
        });
  }

  /** The sleep gives the pool's listener time to start too early. */
  @ParameterizedTest
  @ValueSource(strings = {"queries", "groups", "one group"})
  void norDoesItHearWhatThePipelineCommittedAheadOfIt(String form) {
    Script script = new Script();
    for (String sql :
        List.of("begin", "select pg_sleep(0.2)", "notify bell, 'early'", "commit", "listen bell")) {
      switch (form) {
        case "queries" -> script.query(sql);
        case "groups" -> script.extended(sql).sync();
        default -> script.extended(sql);
      }
    }
    script.sync().query("notify bell, 'in time'");
    assertThat(both((a, b, replies) -> replies.addAll(a.send(script).until("A", 1))))
        .endsWith("A bell in time");
  }

  @Test
  void aListenThatFailsOrIsOddCostsNoOtherListener() {
    both(
        (a, b, replies) -> {
          b.query("listen bell");
          for (String name :
              List.of("\"\"", "x; select 1 / 0", "é".repeat(40), "U&\"d\\0061ta\"")) {
            replies.addAll(a.query("listen " + name + "; notify " + name));
          }
          replies.addAll(b.query("notify bell"));
        });
  }

  @Test
  void aListenThatIsSkippedHoldsUpNoOtherChannel() {
    try (Wire client = Wire.open(node, "app")) {
      client.query("listen bell");
      assertThat(client.ask(new Script().extended("select 1 / 0").extended("listen other").sync()))
          .endsWith("E 22012", "Z I");
      SERVER.admin(DATABASE, "notify other; notify bell, 'heard'");
      assertThat(client.next()).isEqualTo("A bell heard");
    }
  }

  @Test
  void transactionsThatHoldEverySlotAreToldThatTheirListenIsLate() {
    try (Wire a = Wire.open(node, "tight");
        Wire b = Wire.open(node, "tight")) {
      Stream.of(a, b).forEach(client -> client.query("begin"));
      assertThat(a.query("listen bell")).containsExactly("N 01000", "C LISTEN", "Z T");
      Stream.of(a, b).forEach(client -> assertThat(client.query("commit")).endsWith("Z I"));
      b.query("notify bell, 'later'");
      assertThat(a.next()).isEqualTo("A bell later");
    }
  }
}
