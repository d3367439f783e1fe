package io.pgfleet.protocol;

import static io.pgfleet.protocol.ReadRig.BLOCK;
import static io.pgfleet.protocol.ReadRig.DIE;
import static io.pgfleet.protocol.ReadRig.ERROR;
import static io.pgfleet.protocol.ReadRig.HUGE;
import static io.pgfleet.protocol.ReadRig.NOTICE;
import static io.pgfleet.protocol.ReadRig.SERVER;
import static io.pgfleet.protocol.ReadRig.SLEEP;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Wire;
import io.pgfleet.protocol.ReadRig.Form;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Reads that share a write are answered as if each had had a connection of its own. */
class PlainReadsIT {
  private static ReadRig rig;

  @RegisterExtension
  static final SharedFixture FIXTURE = new SharedFixture(owner -> rig = owner.own(new ReadRig()));

  @AfterEach
  void reset() {
    rig.reset();
  }

  private static List<Script> reads(Form form, Integer... rows) {
    return Stream.of(rows).map(form::read).toList();
  }

  private static void assertAnsweredAsDirectly(List<Wire> clients, List<Script> requests) {
    Wire direct = rig.direct();
    for (int i = 0; i < clients.size(); i++) {
      assertThat(clients.get(i).until("Z", 1)).isEqualTo(direct.ask(requests.get(i)));
    }
  }

  /**
   * The first holder's connection gets them all, and the second's is then free for those taken
   * back.
   */
  private static List<Wire> batchInPoolOfTwo(String pool, List<Script> requests) {
    rig.prove(pool);
    List<Wire> clients = rig.clients(pool, requests.size());
    Wire first = rig.holder(pool);
    Wire second = rig.holder(pool);
    rig.enqueue(clients, requests);
    rig.release(first, requests.size() - 1);
    second.query("commit");
    return clients;
  }

  @ParameterizedTest
  @EnumSource
  void eachClientGetsItsOwnRowsNoticesErrorsAndTags(Form form) {
    rig.prove("one");
    List<Script> requests = reads(form, 10, ERROR, NOTICE, 999, ERROR, 11);
    List<Wire> clients = rig.clients("one", requests.size());
    Wire holder = rig.holder("one");
    rig.enqueue(clients, requests);
    rig.release(holder, requests.size() - 1);
    assertAnsweredAsDirectly(clients, requests);

    // Each still has the unnamed statement that it would have had.
    Wire direct = rig.direct();
    direct.ask(requests.get(0));
    Script again = new Script().run("", "12").sync();
    assertThat(clients.get(0).ask(again)).isEqualTo(direct.ask(again));
  }

  @Test
  void clientsWithOtherSettingsOrRolesAreNotInOneBatch() {
    SERVER.admin("postgres", "create role reader; grant reader to alice");
    rig.prove("one");
    List<Wire> clients = rig.clients("one", 5);
    clients.get(1).query("set work_mem = '77kB'");
    clients.get(3).query("set role reader");
    Wire holder = rig.holder("one");
    rig.enqueue(clients, reads(Form.SIMPLE, 10, 11, 12, 13, 14));
    rig.release(holder, 2);
    assertThat(clients)
        .extracting(client -> client.until("Z", 1).get(1))
        .containsExactly(
            "D 10 alice 4MB",
            "D 11 alice 77kB",
            "D 12 alice 4MB",
            "D 13 reader 4MB",
            "D 14 alice 4MB");
  }

  @Test
  void aDepthOfOneFormsNoBatch() {
    rig.prove("alone");
    List<Script> requests = reads(Form.SIMPLE, 10, 11);
    List<Wire> clients = rig.clients("alone", 2);
    Wire holder = rig.holder("alone");
    rig.enqueue(clients, requests);
    long before = rig.count("pipelined");
    holder.query("commit");
    assertAnsweredAsDirectly(clients, requests);
    assertThat(rig.count("pipelined")).isEqualTo(before);
  }

  @ParameterizedTest
  @ValueSource(ints = {BLOCK, SLEEP, HUGE})
  void aReadThatIsSuddenlySlowOrUnreadHoldsUpNobodyAndCanLeave(int trouble) {
    rig.lock();
    List<Script> requests = reads(Form.EXTENDED, trouble, 10, 11);
    List<Wire> clients = batchInPoolOfTwo("two", requests);
    assertAnsweredAsDirectly(clients.subList(1, 3), requests.subList(1, 3));

    clients.get(0).close();
    rig.node.awaitPools("sv_active", 0);
    rig.awaitBlocked(0);
    SERVER.awaitSleepers(rig.database, 0);
  }

  @Test
  void aLongReplyArrivesWhole() {
    List<Script> requests = reads(Form.PREPARED, 10, HUGE, 11);
    assertAnsweredAsDirectly(batchInPoolOfTwo("two", requests), requests);
  }

  @Test
  void aCancelHitsTheRunningReadAlone() {
    rig.lock();
    List<Script> requests = reads(Form.SIMPLE, BLOCK, 10, 11);
    List<Wire> clients = batchInPoolOfTwo("two", requests);
    rig.awaitBlocked(1);
    clients.get(0).cancel();
    assertThat(clients.get(0).until("Z", 1)).endsWith("E 57014", "Z I");
    assertAnsweredAsDirectly(clients.subList(1, 3), requests.subList(1, 3));
    rig.awaitBlocked(0);
    assertThat(clients.get(0).value("select 7")).isEqualTo("7");
  }

  @Test
  void aTimeoutHitsItsOwnReadAlone() {
    rig.prove("timed");
    List<Wire> clients =
        Stream.generate(() -> rig.prepared(Wire.openAs("bob", rig.node, "timed")))
            .limit(2)
            .toList();
    Wire holder = rig.holder("timed");
    rig.holder("timed");
    clients.get(0).send(Form.SIMPLE.read(SLEEP));
    holder.query("commit");
    assertThat(clients.get(0).untilClosed()).containsExactly("E 08P01", "closed");
    assertThat(clients.get(0).lastError()).contains("query timeout");
    SERVER.awaitSleepers(rig.database, 0);
    assertThat(clients.get(1).value("select 7")).isEqualTo("7");
  }

  /** Three reads that have been written, and have not reached the server. */
  private static List<Wire> stalledBatch(List<Script> requests) {
    rig.prove("far");
    List<Wire> clients = rig.clients("far", requests.size());
    Wire holder = rig.holder("far");
    rig.enqueue(clients, requests);
    rig.relay.stallAt("pgfleet_");
    rig.release(holder, requests.size() - 1);
    await().until(rig.relay::isStalling);
    return clients;
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void aWrittenReadIsCancelledOrLeftWithoutTouchingTheOthers(int which) {
    List<Script> requests = new ArrayList<>(reads(Form.PREPARED, 10, 11, 12, 13));
    List<Wire> clients = new ArrayList<>(stalledBatch(requests));
    Wire cancelling = clients.remove(which);
    requests.remove(which);
    cancelling.cancel();
    assertThat(cancelling.until("Z", 1)).containsExactly("E 57014", "Z I");
    clients.remove(1).close();
    requests.remove(1);
    rig.relay.resume();
    assertAnsweredAsDirectly(clients, requests);
    assertThat(cancelling.value("select 7")).isEqualTo("7");
  }

  @ParameterizedTest
  @ValueSource(strings = {"PAUSE", "RECONNECT", "push", "budget", "death"})
  void aBatchOutlastsWhatHappensToItsServer(String event) {
    List<Script> requests = reads(Form.PREPARED, 10, ERROR, 12);
    List<Wire> clients = stalledBatch(requests);
    CompletableFuture<?> command =
        switch (event) {
          case "PAUSE" -> Unchecked.async(() -> rig.node.console("PAUSE far"));
          case "RECONNECT" -> CompletableFuture.completedFuture(rig.node.console("RECONNECT far"));
          case "push" ->
              Unchecked.async(
                  () ->
                      rig.node
                          .push(
                              rig.ini("")
                                  .replace(
                                      "far = host=127.0.0.1 port=" + rig.relay.port(),
                                      "far = host=127.0.0.1 port=" + SERVER.port()))
                          .ok());
          case "budget" ->
              CompletableFuture.completedFuture(
                  rig.node.console("FLEET SET connection_budget = 1"));
          default -> CompletableFuture.runAsync(rig.relay::cut, Runnable::run);
        };
    if (event.equals("PAUSE")) {
      await().until(() -> Sql.sum(rig.node.console("SHOW DATABASES"), "paused") == 1);
      assertThat(command).isNotDone();
    }
    rig.relay.resume();
    command.join();
    if (event.equals("PAUSE")) {
      rig.node.console("RESUME far");
    }
    assertAnsweredAsDirectly(clients, requests);
    if (event.equals("push") || event.equals("budget")) {
      rig.node.console("FLEET ROLLBACK");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "select * from logging | hidden_write",
        "select log('x'::text) | function",
      })
  void aWriteThatSwallowsItsErrorsHappensExactlyOnce(String sql, String verdict) {
    SERVER.admin(
        rig.database,
        """
        create or replace function log(line text) returns int language plpgsql as $$ begin
          insert into written values (1); return 1; exception when others then return 0; end $$;
        create or replace view logging as select log('x'::text); grant all on logging to public;
        delete from written""");
    Wire client = rig.client("one");
    await()
        .untilAsserted(
            () -> {
              client.query("delete from written");
              assertThat(client.value(sql)).isEqualTo("1");
              assertThat(client.value("select count(*) from written")).isEqualTo("1");
              assertThat(Sql.column(rig.node.console("SHOW QUERIES"), "read")).contains(verdict);
            });
  }

  @Test
  void aReadDoesNotWaitForWritersUnderDeferrableDefaults() {
    rig.direct().query("begin isolation level serializable; insert into written values (1)");
    Wire client =
        rig.client(
            "one",
            "options",
            "-c default_transaction_isolation=serializable -c default_transaction_deferrable=on");
    assertThat(client.value("select 1")).isEqualTo("1");
  }

  @Test
  void readsRunInTheClientsOwnMode() {
    Wire client = rig.client("one", "application_name", "first");
    Wire other = rig.client("one", "application_name", "second");
    client.query("delete from written");
    for (int n = 1; n <= 4; n++) {
      assertThat((n % 2 == 0 ? client : other).query("insert into written values (1)"))
          .containsExactly("C INSERT 0 1", "Z I");
      assertThat(client.query("select count(*) from written"))
          .containsExactly("T count:20", "D " + n, "C SELECT 1", "Z I");
    }
    assertThat(Wire.open(rig.node, "one", "TimeZone", "Asia/Tokyo"))
        .satisfies(
            fresh ->
                assertThat(rig.prepared(fresh).welcome())
                    .noneMatch(reply -> reply.contains("read_only on")));
    client.value("select 1");
    assertThat(other.value("select current_setting('transaction_read_only')")).isEqualTo("off");

    client.query("set default_transaction_read_only = on");
    other.value("select 1");
    assertThat(client.query("insert into written values (1)")).containsExactly("E 25006", "Z I");
    client.value("select 1");
    assertThat(other.query("delete from written")).containsExactly("C DELETE 4", "Z I");
  }

  @ParameterizedTest
  @ValueSource(strings = {"guarded", "guarded_off", "guarded_unseen"})
  void aPoolThatConnectQueryMakesReadOnlyStaysSo(String pool) {
    Wire client = rig.client(pool);
    for (int round = 0; round < 2; round++) {
      assertThat(client.value("select 1")).isEqualTo("1");
      assertThat(client.query("insert into written values (1)")).containsExactly("E 25006", "Z I");
    }
  }

  @ParameterizedTest
  @EnumSource
  void aReadWhoseBackendDiesRunsAgainOnce(Form form) {
    rig.dieTimes(1);
    Wire lucky = rig.client("two").send(form.read(DIE));
    assertThat(lucky.until("Z", 1)).contains("D 3 alice 4MB");
    rig.dieTimes(2);
    assertThat(lucky.send(form.read(DIE)).untilClosed()).containsExactly("E 57P01", "closed");
  }

  @Test
  void aLongReadThatAnOperatorEndsDoesNotRunAgain() {
    Wire locker = rig.lock();
    Wire client = rig.client("two").send(Form.SIMPLE.read(BLOCK));
    rig.awaitLongBlock();
    rig.killBlocked();
    locker.close();
    assertThat(client.until("Z", 1)).containsExactly("E 57P01", "closed");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "once | select r from acts where n = 4",
        "two | select pg_advisory_xact_lock_shared(4)",
        "two | begin; select r from acts where n = 4",
        "two | insert into written select length(r) from acts where n = 4"
      })
  void nothingElseIsReplayed(String pool, String sql) {
    rig.lock();
    Wire client = rig.client(pool).send(new Script().query(sql));
    rig.killBlocked();
    assertThat(client.untilClosed()).endsWith("E 57P01", "closed");
  }

  @Test
  void aStatementThatANewConnectionLacksIsPreparedThereAndCompared() {
    SERVER.admin(
        rig.database, "create table growing as select 1 a; grant all on growing to public");
    Wire client = rig.client("one");
    client.ask(new Script().parse("all", "select * from growing").sync());
    Script run = new Script().run("all").sync();
    rig.node.console("RECONNECT one");
    long before = rig.count("plain");
    assertThat(client.ask(run)).containsExactly("2", "D 1", "C SELECT 1", "Z I");
    assertThat(rig.count("plain")).isEqualTo(before + 1);
    assertThat(client.ask(new Script().run("all", "extra").sync()))
        .containsExactly("E 08P01", "Z I");
    assertThat(client.lastError()).contains("\"all\"");

    SERVER.admin(rig.database, "alter table growing add b int");
    assertThat(client.ask(run)).containsExactly("E 0A000", "Z I");
    rig.node.console("RECONNECT one");
    assertThat(client.ask(run)).containsExactly("E 0A000", "Z I");
  }

  @Test
  void manyClientsSeeTheirOwnValuesAndEveryAcknowledgedWrite() {
    SERVER.admin(rig.database, "create table latest as select 0 n; grant all on latest to public");
    rig.prove("two");
    AtomicInteger acknowledged = new AtomicInteger();
    AtomicBoolean over = new AtomicBoolean();
    List<Wire> clients = rig.clients("two", 12);
    List<CompletableFuture<Void>> readers =
        IntStream.range(0, clients.size())
            .mapToObj(
                i ->
                    Unchecked.<Void>async(
                        () -> {
                          Random random = new Random(i);
                          while (!over.get()) {
                            int n = 10 + random.nextInt(190);
                            assertThat(clients.get(i).ask(Form.values()[random.nextInt(3)].read(n)))
                                .contains("D " + n + " alice 4MB");
                            int least = acknowledged.get();
                            assertThat(
                                    Integer.parseInt(clients.get(i).value("select n from latest")))
                                .isGreaterThanOrEqualTo(least);
                          }
                          return null;
                        }))
            .toList();
    Wire writer = rig.client("two");
    long before = rig.count("pipelined");
    try {
      await()
          .until(
              () -> {
                for (int i = 0; i < 20; i++) {
                  acknowledged.set(
                      Integer.parseInt(writer.value("update latest set n = n + 1 returning n")));
                }
                rig.node.console("RECONNECT two");
                return rig.count("pipelined") > before + 1000;
              });
    } finally {
      over.set(true);
    }
    readers.forEach(CompletableFuture::join);
  }
}
