package io.pgfleet.proxy.client;

import static io.pgfleet.proxy.client.ScriptedServer.done;
import static io.pgfleet.proxy.client.ScriptedServer.error;
import static io.pgfleet.proxy.client.ScriptedServer.row;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Script;
import io.pgfleet.proxy.client.MemoryNode.Client;
import java.util.Arrays;
import org.apache.commons.lang3.ArrayUtils;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Transactions through a {@link Link}, with each race in a fixed order. */
class LinkTest {
  @AutoClose private MemoryNode node = new MemoryNode();

  private Client inTransaction() {
    Client client = node.connect().query("BEGIN");
    assertThat(node.server().requests()).containsExactly("Q BEGIN");
    node.server().reply(done("BEGIN", 'T'));
    assertThat(client.replies()).containsExactly("C BEGIN", "Z T");
    return client;
  }

  private void commit(Client client) {
    client.query("COMMIT");
    assertThat(node.server().requests()).containsExactly("Q COMMIT");
    node.server().reply(done("COMMIT", 'I'));
    assertThat(client.replies()).containsExactly("C COMMIT", "Z I");
  }

  @Test
  void aSecondClientWaitsUntilTheTransactionHasEnded() {
    Client first = inTransaction();
    Client second = node.connect().query("DELETE FROM t");
    commit(first);
    assertThat(node.server().requests()).containsExactly("Q DELETE FROM t");
    node.server().reply(done("DELETE 3", 'I'));
    assertThat(second.replies()).containsExactly("C DELETE 3", "Z I");
    assertThat(first.replies()).isEmpty();
  }

  @Test
  void requestsAndRepliesMayBeCutAtAnyByte() {
    Client client = node.connect();
    byte[] request = new Script().extended("UPDATE t SET n = 1 RETURNING n").sync().bytes();
    byte[] reply =
        ArrayUtils.addAll(new Script().message('1').message('2').bytes(), row("1").bytes());
    for (int cut = 1; cut < request.length; cut++) {
      client
          .write(Arrays.copyOf(request, cut))
          .write(Arrays.copyOfRange(request, cut, request.length));
      assertThat(node.server().requests()).containsExactly("P", "B", "E", "S");
      node.server().reply(Arrays.copyOf(reply, cut % reply.length));
      node.server().reply(Arrays.copyOfRange(reply, cut % reply.length, reply.length));
      assertThat(client.takeBytes()).isEqualTo(reply);
    }
  }

  @Test
  void aWriteThatIsCancelledInTheQueueNeverReachesAServer() {
    Client first = inTransaction();
    Client second = node.connect().query("DELETE FROM t");
    second.cancel();
    assertThat(second.replies()).containsExactly("E 57014", "Z I");
    commit(first);
    assertThat(node.server().requests()).isEmpty();
    assertThat(node.cancelled).isEmpty();
  }

  @Test
  void aWriteThatIsCancelledWhileItsServerIsTestedNeverReachesIt() {
    node = new MemoryNode("server_check_delay=1", "server_check_query=test");
    Client client = node.connect();
    node.advance(2000);
    client.query("DELETE FROM t").cancel();
    assertThat(node.server().requests()).containsExactly("Q test");
    node.server().reply(done("SELECT 1", 'I'));
    assertThat(client.replies()).containsExactly("E 57014", "Z I");
    assertThat(node.server().requests()).isEmpty();
  }

  @Test
  void aServerThatDiesInItsTestIsReplacedUnseen() {
    node = new MemoryNode("server_check_delay=1", "server_check_query=test");
    Client client = node.connect();
    node.advance(2000);
    client.query("DELETE FROM t");
    node.server().hangUp();
    assertThat(node.servers).hasSize(2);
    assertThat(node.server().requests()).containsExactly("Q DELETE FROM t");
    assertThat(client.replies()).isEmpty();
  }

  @Test
  void aServerIsWithheldUntilACancelRequestForItHasArrived() {
    Client first = node.connect();
    Client second = node.connect();
    first.query("DELETE FROM a");
    second.query("DELETE FROM b");
    first.cancel();
    assertThat(node.cancelled).containsExactly(node.server());
    node.server().reply(done("DELETE 1", 'I'));
    assertThat(node.server().requests()).containsExactly("Q DELETE FROM a");
    node.cancelConnections.get(0).hangUp();
    assertThat(node.server().requests()).containsExactly("Q DELETE FROM b");
  }

  @Test
  void aWriteWhoseServerDiesIsNeverSentAgain() {
    Client client = node.connect().query("DELETE FROM t");
    node.server().requests();
    node.server().hangUp();
    node.advance(1000);
    assertThat(client.replies()).containsExactly("E 08007", "closed");
    assertThat(node.servers).allMatch(server -> server.requests().isEmpty());
  }

  @Test
  void noErrorIsWrittenIntoHalfOfAReply() {
    Client client = node.connect().query("DELETE FROM t RETURNING n");
    byte[] half = Arrays.copyOf(row("a long value").bytes(), 12);
    node.server().reply(half);
    node.server().hangUp();
    assertThat(client.takeBytes()).isEqualTo(half);
    assertThat(client.replies()).containsExactly("closed");
  }

  @Test
  void theNextClientNeverGetsTheTransactionOfOneThatLeft() {
    Client first = inTransaction();
    node.connect().query("DELETE FROM t");
    first.hangUp();
    assertThat(node.servers.get(0).requests()).isEmpty();
    assertThat(node.servers.get(1).requests()).containsExactly("Q DELETE FROM t");
  }

  @Test
  void theQueryOfAClientThatVanishesIsCancelled() {
    node.connect().query("DELETE FROM t").hangUp();
    assertThat(node.cancelled).containsExactly(node.servers.get(0));
  }

  @Test
  void aWriteThatCameWithTerminateRunsAlthoughItsClientHasGone() {
    Client first = inTransaction();
    node.connect().send(new Script().query("DELETE FROM t").message('X')).hangUp();
    commit(first);
    assertThat(node.servers.get(0).requests()).containsExactly("Q DELETE FROM t");
    assertThat(node.cancelled).isEmpty();
  }

  @Test
  void aWriteWhoseClientGaveUpLaterDoesNotRun() {
    Client first = inTransaction();
    Client second = node.connect().query("DELETE FROM t");
    node.advance(100);
    second.send(new Script().message('X')).hangUp();
    commit(first);
    assertThat(node.server().requests()).isEmpty();
  }

  @Test
  void aQueuedClientIsToldOnceAndThenTimesOut() {
    node = new MemoryNode("query_wait_notify=5", "query_wait_timeout=120");
    inTransaction();
    Client second = node.connect().query("DELETE FROM t");
    node.advance(5000);
    assertThat(second.replies()).isEmpty();
    node.advance(115_000);
    assertThat(second.replies()).containsExactly("N 00000");
    node.advance(100);
    assertThat(second.replies()).containsExactly("E 08P01", "closed");
  }

  @ParameterizedTest
  @ValueSource(strings = {"idle_transaction_timeout=30", "transaction_timeout=30"})
  void aTransactionEndsWhenItsTimeIsUp(String timeout) {
    node = new MemoryNode(timeout);
    Client client = inTransaction();
    node.advance(30_000);
    assertThat(client.replies()).isEmpty();
    node.advance(100);
    assertThat(client.replies()).containsExactly("E 08P01", "closed");
    assertThat(node.servers.get(0).channel.isActive()).isFalse();
  }

  @Test
  void aPauseLetsTheTransactionEndAndHoldsTheNextOne() {
    Client client = inTransaction();
    node.pools.flags().pause("app", true);
    node.advance(100);
    commit(client);
    client.query("DELETE FROM t");
    node.advance(1000);
    assertThat(node.servers).noneMatch(server -> server.channel.isActive());
    node.pools.flags().pause("app", false);
    node.advance(100);
    assertThat(node.server().requests()).containsExactly("Q DELETE FROM t");
  }

  @Test
  void aReplyThatIsNotOwedReachesNoClient() {
    Client client = inTransaction();
    node.server().reply(row("stray"));
    assertThat(client.replies()).containsExactly("E 08P01", "closed");
  }

  @Test
  void aServersFatalErrorIsTheClientsLastMessage() {
    Client client = inTransaction();
    node.server().reply(error("FATAL", "25P03"));
    assertThat(client.replies()).containsExactly("E 25P03", "closed");
  }

  @Test
  void aReportedSettingFollowsItsClientAndNoOther() {
    Client first = node.connect();
    Client second = node.connect();
    first.query("SET timezone = 'CET'");
    node.server()
        .reply(new Script().message('C', "SET").message('S', "TimeZone", "CET").message('Z', 'I'));
    assertThat(first.replies()).containsExactly("C SET", "S TimeZone CET", "Z I");
    node.server().requests();
    second.query("DELETE FROM t");
    assertThat(node.server().requests()).singleElement().asString().contains("timezone", "UTC");
    node.server()
        .reply(new Script().message('C', "SET").message('S', "TimeZone", "UTC").message('Z', 'I'));
    assertThat(node.server().requests()).containsExactly("Q DELETE FROM t");
    assertThat(first.replies()).isEmpty();
    assertThat(second.replies()).isEmpty();
  }
}
