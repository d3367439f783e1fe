package io.pgfleet.protocol;

import static io.pgfleet.protocol.ReadRig.BLOCK;
import static io.pgfleet.protocol.ReadRig.SERVER;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Wire;
import io.pgfleet.protocol.ReadRig.Form;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Plain reads whose server stalls or dies, beside timeouts, cancels and the counts of waiting. */
class TroubledReadsIT {
  private static ReadRig rig;

  @RegisterExtension
  static final SharedFixture FIXTURE = new SharedFixture(owner -> rig = owner.own(new ReadRig()));

  @AfterEach
  void reset() {
    rig.reset();
  }

  private static Duration since(long nanoTime) {
    return Duration.ofNanos(System.nanoTime() - nanoTime);
  }

  private static Duration totalWait() {
    return Duration.ofNanos(1000 * Sql.sum(rig.node.console("SHOW STATS"), "total_wait_time"));
  }

  /** Completes once the pool has no server connection left. */
  private static CompletableFuture<?> pause(String pool) {
    CompletableFuture<?> paused = Unchecked.async(() -> rig.node.console("PAUSE " + pool));
    await().until(() -> Sql.sum(rig.node.console("SHOW DATABASES"), "paused") == 1);
    return paused;
  }

  @Test
  void aClientThatIsReadOnlyItselfIsNotHeldUpOnANewConnection() {
    rig.prove("two");
    rig.lock();
    List<Wire> clients = rig.clients("two", 2);
    clients.forEach(client -> client.query("set default_transaction_read_only = on"));
    rig.node.console("RECONNECT two");
    Wire first = rig.holder("two");
    Wire second = rig.holder("two");
    rig.enqueue(clients, List.of(Form.SIMPLE.read(BLOCK), Form.SIMPLE.read(10)));
    rig.release(first, 1);
    second.query("commit");

    assertThat(clients.get(1).until("Z", 1)).contains("D 10 alice 4MB");
  }

  @Test
  void queryTimeoutReachesEveryReadThatASilentServerHas() {
    rig.prove("far");
    List<Wire> clients = rig.clients("far", 2);
    Wire holder = rig.holder("far");
    rig.enqueue(clients, List.of(Form.SIMPLE.read(10), Form.SIMPLE.read(11)));
    rig.relay.stallAt("from acts");
    rig.release(holder, 1);

    rig.node.console("SET query_timeout = 0.1");

    for (Wire client : clients) {
      assertThat(client.untilClosed()).containsExactly("E 08P01", "closed");
      assertThat(client.lastError()).containsPattern("query.timeout");
    }
    rig.node.console("SET query_timeout = 0");
  }

  @Test
  void aCancelIsAnsweredWhenTheServerDiesWhileItTakesTheClientsSettings() {
    Wire client = rig.client("far", "TimeZone", "Asia/Tokyo");
    rig.client("far").value("select 1");
    rig.relay.stallAt("Tokyo");
    client.send(Form.SIMPLE.read(10));
    await().until(rig.relay::isStalling);
    client.cancel();
    CompletableFuture<?> paused = pause("far");

    rig.relay.cut();

    assertThat(client.until("Z", 1)).containsExactly("E 57014", "Z I");
    paused.join();
    rig.node.console("RESUME far");
    assertThat(client.value("select 7")).isEqualTo("7");
  }

  @Test
  void aReadThatRunsAgainDoesSoAsTheUserThatIsForcedByThen() {
    String entry = "\nforced = " + SERVER.entry(rig.database) + " user=";
    String relayed = entry.replace("port=" + SERVER.port(), "port=" + rig.relay.port());
    rig.node.configure(rig.ini(relayed + "alice")).console("RELOAD");
    Wire locker = rig.lock();
    Wire client = rig.client("forced");
    client.send(Form.SIMPLE.read(BLOCK));
    rig.awaitBlocked(1);
    rig.node.configure(rig.ini(entry + "bob")).console("RELOAD");
    rig.killBlocked();
    locker.close();
    assertThat(client.until("Z", 1)).contains("D 4 bob 4MB");
  }

  @Test
  void aReadThatRunsAgainHasEachWaitCountedOnce() {
    rig.dieTimes(1);
    Wire client = rig.client("one");
    Wire holder = rig.holder("one");
    Duration before = totalWait();
    long sentAt = System.nanoTime();
    rig.enqueue(List.of(client), List.of(Form.SIMPLE.read(ReadRig.DIE)));
    await().until(() -> rig.node.pools("maxwait") >= 1);
    holder.query("commit");
    assertThat(client.until("Z", 1)).contains("D 3 alice 4MB");
    assertThat(totalWait().minus(before)).isBetween(Duration.ofSeconds(1), since(sentAt));
  }

  @Test
  void aLongReadWaitsForAnotherServerNoLongerThanQueryWaitTimeout() {
    rig.lock();
    Wire client = rig.client("one").send(Form.SIMPLE.read(BLOCK));
    rig.awaitLongBlock();
    CompletableFuture<?> paused = pause("one");
    rig.node.console("SET query_wait_timeout = 0.2");
    rig.killBlocked();
    assertThat(client.untilClosed()).containsExactly("E 57P01", "closed");
    paused.join();
    rig.node.console("SET query_wait_timeout = 120");
    rig.node.console("RESUME one");
  }
}
