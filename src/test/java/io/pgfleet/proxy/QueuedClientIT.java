package io.pgfleet.proxy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Wire;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What becomes of the work of a client that cancels, or leaves, while it waits for a server. */
class QueuedClientIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String DATABASE = SERVER.newDatabase();
  private static final String INSERT = "insert into written values (1)";
  private static Pooler node;
  private Wire holder;
  private Wire queued;

  @BeforeAll
  static void start() {
    node = Pooler.serving(DATABASE, "default_pool_size = 1");
    node.ask("create table written (n int)", "alice");
  }

  @AfterAll
  static void stop() {
    node.close();
  }

  @BeforeEach
  void takeTheServer() {
    holder = Wire.open(node, "app");
    queued = Wire.open(node, "app");
    holder.query("delete from written");
    holder.query("begin");
  }

  @AfterEach
  void leave() {
    holder.close();
    queued.close();
  }

  private void enqueue(Script script) {
    queued.send(script);
    node.awaitPools("cl_waiting", 1);
  }

  private String rowsOnceTheQueueHasRun() {
    holder.query("commit");
    node.awaitPools("cl_waiting", 0);
    return holder.value("select count(*) from written");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void oneCancelFailsOnlyTheFirstOfThreeRequests(boolean simple) {
    Script script = new Script();
    IntStream.range(0, 3)
        .forEach(
            n -> {
              if (simple) {
                script.query(INSERT);
              } else {
                script.extended(INSERT).sync();
              }
            });
    enqueue(script);
    queued.cancel();
    assertThat(queued.until("Z", 1)).containsExactly("E 57014", "Z I");
    holder.query("commit");
    assertThat(queued.until("Z", 2)).doesNotContain("E 57014");
    assertThat(holder.value("select count(*) from written")).isEqualTo("2");
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 200_000})
  void theRestOfACancelledTransactionIsNotCommittedPiecemeal(int padding) {
    enqueue(
        new Script()
            .extended("begin")
            .extended(INSERT + " ".repeat(padding))
            .sync()
            .extended(INSERT)
            .sync()
            .query("commit"));
    queued.cancel();
    assertThat(queued.until("Z", 1)).containsExactly("E 57014", "Z E");
    holder.query("commit");
    assertThat(queued.until("Z", 2)).containsExactly("E 25P02", "Z E", "C ROLLBACK", "Z I");
    assertThat(holder.value("select count(*) from written")).isEqualTo("0");
  }

  @Test
  void aCancelledBindKeepsTheUnnamedStatement() {
    holder.query("commit");
    queued.ask(new Script().parse("", "select 7").sync());
    holder.query("begin");
    enqueue(new Script().run("").sync().run("").sync());
    queued.cancel();
    holder.query("commit");
    assertThat(queued.until("Z", 2)).containsSubsequence("E 57014", "Z I", "D 7", "Z I");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aClientThatGivesUpLosesItsPlaceAndItsWork(boolean closes) {
    enqueue(new Script().query(INSERT));
    await().until(() -> node.pools("maxwait") > 0 || node.pools("maxwait_us") > 100_000);
    queued.send(new Script().message('X'));
    if (closes) {
      queued.close();
    }
    node.awaitPools("cl_waiting", 0);
    assertThat(rowsOnceTheQueueHasRun()).isEqualTo("0");
  }

  @Test
  void workThatComesWithItsTerminateRuns() {
    queued.send(new Script().query(INSERT).message('X')).close();
    await().until(() -> node.pools("maxwait") > 0 || node.pools("maxwait_us") > 300_000);
    assertThat(rowsOnceTheQueueHasRun()).isEqualTo("1");
  }

  @Test
  void aClosedSocketIsNoTimeout() {
    int logged = node.log().length();
    // The data ends as a Terminate would, and so the query is run after its client has gone.
    enqueue(new Script().query(INSERT).message('d', 'X', 4));
    queued.close();
    await().until(() -> node.pools("maxwait") > 0 || node.pools("maxwait_us") > 300_000);
    assertThat(rowsOnceTheQueueHasRun()).isEqualTo("1");
    await()
        .untilAsserted(
            () ->
                assertThat(node.log().substring(logged))
                    .containsPattern("alice@.* closing because: client unexpected eof"));
    assertThat(node.log()).doesNotContain("client_idle_timeout");
  }
}
