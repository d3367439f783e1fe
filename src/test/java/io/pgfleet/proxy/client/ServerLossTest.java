package io.pgfleet.proxy.client;

import static io.pgfleet.proxy.client.ScriptedServer.done;
import static io.pgfleet.proxy.client.ScriptedServer.error;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Script;
import io.pgfleet.proxy.client.MemoryNode.Client;
import java.util.Arrays;
import org.apache.commons.lang3.ArrayUtils;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a client gets when its server is lost, with each race in a fixed order. */
class ServerLossTest {
  /** The replies to the messages with which the node begins a transaction. */
  private static final Script BEGUN =
      new Script().message('1').message('2').message('C', "BEGIN").message('3');

  @AutoClose private final MemoryNode node = new MemoryNode();

  private Client begun() {
    Client client = node.connect().query("BEGIN READ ONLY");
    node.server().reply(done("BEGIN", 'T'));
    assertThat(client.replies()).containsExactly("C BEGIN", "Z T");
    return client;
  }

  private Client inTransaction() {
    Client client = begun().query("DELETE FROM t");
    node.server().reply(done("DELETE 1", 'T'));
    client.replies();
    return client;
  }

  private void die() {
    node.server().hangUp();
    node.advance(200);
  }

  @Test
  void aFatalErrorInOneReadWithTheLastReplyIsNeverSeen() {
    Client client = node.connect().query("DELETE FROM t");
    node.server()
        .reply(ArrayUtils.addAll(done("DELETE 1", 'I').bytes(), error("FATAL", "57P01").bytes()));
    assertThat(client.replies()).containsExactly("C DELETE 1", "Z I");
    client.query("DELETE FROM u");
    assertThat(node.servers.get(1).requests()).containsExactly("Q DELETE FROM u");
  }

  @Test
  void aBeginRunsAgainInOneWriteWithTheFirstStatementOnly() {
    Client client = begun();
    die();
    client.send(new Script().query("DELETE FROM t").query("DELETE FROM u"));
    assertThat(node.server().requests()).containsExactly("P", "B", "E", "C", "Q DELETE FROM t");
    node.server().reply(BEGUN);
    assertThat(node.server().requests()).containsExactly("Q DELETE FROM u");
    assertThat(client.replies()).isEmpty();
  }

  /**
   * The server skips all that follows a failed BEGIN up to a Sync, so no request may follow one.
   */
  @Test
  void aStatementNeverRunsAloneIfItsBeginIsRefused() {
    Client client = begun();
    die();
    client.send(new Script().query("DELETE FROM t").sync().query("DELETE FROM u"));
    node.server().reply(error("ERROR", "53200"));
    assertThat(node.server().requests())
        .containsExactly("P", "B", "E", "C", "Q DELETE FROM t", "S");
    assertThat(client.replies()).containsExactly("E 08P01", "closed");
  }

  @Test
  void aStatementWhoseBeginIsHitByAStrayCancelRunsOnAnotherConnection() {
    Client client = begun();
    die();
    client.query("DELETE FROM t");
    node.server().reply(error("ERROR", "57014"));
    node.advance(200);
    assertThat(node.servers).hasSize(3);
    assertThat(node.server().requests()).containsExactly("P", "B", "E", "C", "Q DELETE FROM t");
    assertThat(client.replies()).isEmpty();
  }

  @Test
  void theRepliesThatADyingServerFlushesAreDroppedAndTheRequestRunsAgain() {
    Client client = begun().send(new Script().extended("SELECT 1").sync());
    node.server()
        .reply(
            new Script()
                .message('1')
                .message('2')
                .message('N', "SWARNING", "C57P02", "Mscripted", "Rquickdie", ""));
    die();
    node.server().reply(BEGUN);
    assertThat(node.server().requests()).startsWith("P", "B", "E", "C", "P");
    assertThat(client.replies()).containsExactly("1");
  }

  @Test
  void aStatementRunsAgainOnlyOnce() {
    Client client = node.connect().query("BEGIN; SELECT 1");
    die();
    assertThat(node.server().requests()).containsExactly("Q BEGIN; SELECT 1");
    die();
    assertThat(client.replies()).containsExactly("E 40001", "Z E");
    assertThat(node.servers).hasSize(2);
  }

  @Test
  void aWriteBehindAnUnansweredBeginMayHaveCommittedAlone() {
    Client client = node.connect().send(new Script().query("BEGIN").query("SELECT 1"));
    die();
    assertThat(client.replies()).containsExactly("E 08007", "closed");
  }

  @Test
  void aBeginThatWasBoundAndNeverExecutedBeginsNothing() {
    Client client =
        node.connect()
            .send(new Script().parse("", "BEGIN").bind("p", "").extended("SELECT 1").sync());
    die();
    assertThat(client.replies()).containsExactly("E 08007", "closed");
  }

  @Test
  void aWriteThatStillLacksItsSyncIsNotTakenForCommitted() {
    Client client = node.connect().send(new Script().extended("DELETE FROM t").flush());
    node.server().reply(new Script().message('1').message('2').message('C', "DELETE 1"));
    client.replies();
    die();
    assertThat(client.replies()).containsExactly("E 08007", "closed");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "COMMIT",
        "end work",
        "/* c */ commit and chain",
        "DELETE FROM u; COMMIT",
        "ROLLBACK; DELETE FROM u",
        "PREPARE TRANSACTION 'x'"
      })
  void whatMayHaveCommittedIsNeverReportedAsFailed(String sql) {
    Client client = inTransaction().query(sql);
    die();
    assertThat(client.replies()).containsExactly("E 08007", "closed");
    assertThat(node.servers).hasSize(1);
  }

  @Test
  void aCommitThatIsPreparedUnderANameIsStillACommit() {
    Client client = inTransaction().send(new Script().parse("c", "COMMIT").sync());
    node.server()
        .reply(new Script().message('1').message('t', (short) 0).message('n').message('Z', 'T'));
    client.replies();
    client.send(new Script().run("c").sync());
    die();
    assertThat(client.replies()).containsExactly("E 08007", "closed");
  }

  @Test
  void eachPipelinedRequestGetsAnAnswerAndAnOpenGroupIsSkipped() {
    Client client =
        inTransaction()
            .send(
                new Script()
                    .query("DELETE FROM a")
                    .extended("DELETE FROM b")
                    .sync()
                    .extended("DELETE FROM c"));
    die();
    assertThat(client.replies()).containsExactly("E 40001", "Z E", "E 40001", "Z E", "E 40001");
    client.send(new Script().extended("COMMIT").sync().query("ROLLBACK"));
    assertThat(client.replies()).containsExactly("Z E", "C ROLLBACK", "Z I");
    assertThat(node.servers).hasSize(1);
  }

  @Test
  void theRestOfAHalfSentMessageIsDropped() {
    byte[] request =
        new Script()
            .parse("", "DELETE FROM t WHERE a = $1")
            .run("", "x".repeat(100))
            .sync()
            .bytes();
    int cut = request.length - 60;
    Client client = inTransaction().write(Arrays.copyOf(request, cut));
    die();
    client.write(Arrays.copyOfRange(request, cut, request.length));
    assertThat(client.replies()).containsExactly("E 40001", "Z E");
  }

  @Test
  void aCloseOfAStatementDoesNotUseUpTheError() {
    Client client = inTransaction();
    die();
    client.send(new Script().close('S', "s").sync().query("COMMIT"));
    assertThat(client.replies()).containsExactly("E 40001", "Z E", "E 40001", "Z I");
  }

  @Test
  void aCancelledStatementDoesNotRunAgain() {
    Client client = begun().query("SELECT 1");
    node.server().hangUp();
    client.cancel();
    node.advance(200);
    assertThat(client.replies()).containsExactly("E 57014", "Z E");
    assertThat(node.servers).hasSize(1);
  }

  @Test
  void theStatementOfAClientThatLeavesDoesNotRunAgain() {
    Client client = begun().query("SELECT 1");
    node.server().hangUp();
    client.hangUp();
    node.advance(200);
    assertThat(node.servers).hasSize(1);
  }

  @Test
  void aRepeatWaitsForTheEndOfAPause() {
    begun().query("SELECT 1");
    node.pools.flags().pause("app", true);
    node.advance(100);
    die();
    assertThat(node.servers).hasSize(1);
    node.pools.flags().pause("app", false);
    node.advance(100);
    assertThat(node.server().requests()).containsExactly("P", "B", "E", "C", "Q SELECT 1");
  }

  @Test
  void aServerThatIsSilentAfterItsShutdownErrorCountsAsGone() {
    Client client = inTransaction().query("DELETE FROM u");
    node.server().reply(error("FATAL", "57P01"));
    node.advance(3200);
    assertThat(client.replies()).containsExactly("E 40001", "Z E");
  }
}
