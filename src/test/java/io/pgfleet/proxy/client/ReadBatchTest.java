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

/** Plain reads through a {@link ReadBatch} and its pipeline, with each race in a fixed order. */
class ReadBatchTest {
  @AutoClose private final MemoryNode node = new MemoryNode();
  private final Client first = node.connect();
  private final Client second = node.connect();

  /** Has two reads sent in one batch, which takes a shape that has shown itself to be quick. */
  private ScriptedServer batchOfTwo() {
    ScriptedServer server = node.server();
    for (int i = 0; i < 20; i++) {
      first.query("SELECT 0");
      server.reply(row("0"));
    }
    first.replies();
    node.connect().query("DELETE FROM t");
    server.requests();
    first.query("SELECT 1");
    second.query("SELECT 2");
    server.reply(done("DELETE 0", 'I'));
    assertThat(server.requests()).containsExactly("Q SELECT 1", "Q SELECT 2");
    return server;
  }

  @Test
  void eachClientGetsItsOwnReplyWhereverTheBytesAreCut() {
    byte[] both = ArrayUtils.addAll(row("one").bytes(), row("two").bytes());
    for (int cut = 1; cut < both.length; cut++) {
      ScriptedServer server = batchOfTwo();
      server.reply(Arrays.copyOf(both, cut));
      server.reply(Arrays.copyOfRange(both, cut, both.length));
      assertThat(first.takeBytes()).isEqualTo(row("one").bytes());
      assertThat(second.takeBytes()).isEqualTo(row("two").bytes());
    }
  }

  @Test
  void aReadRunsAgainWhereverItsReplyBreaksOff() {
    byte[] reply = row("lost").bytes();
    for (int cut = 0; cut < reply.length; cut++) {
      first.query("SELECT 1");
      node.server().reply(Arrays.copyOf(reply, cut));
      node.server().hangUp();
      node.advance(200);
      assertThat(node.server().requests()).containsExactly("Q SELECT 1");
      node.server().reply(row("again"));
      assertThat(first.takeBytes()).isEqualTo(row("again").bytes());
    }
  }

  @Test
  void aReadRunsAgainOnlyOnce() {
    first.query("SELECT 1");
    node.server().hangUp();
    node.advance(200);
    node.server().reply(error("FATAL", "57P01"));
    assertThat(first.replies()).containsExactly("E 57P01", "closed");
  }

  @Test
  void aReadThatIsCancelledBeforeItsRetryDoesNotRunAgain() {
    first.query("SELECT 1");
    node.server().requests();
    node.server().hangUp();
    first.cancel();
    node.advance(1000);
    assertThat(first.replies()).containsExactly("E 57014", "Z I");
    assertThat(node.servers).allMatch(server -> server.requests().isEmpty());
  }

  @Test
  void anErrorReachesOnlyItsOwnClient() {
    ScriptedServer server = batchOfTwo();
    server.reply(error("ERROR", "22012").message('Z', 'I'));
    server.reply(row("2"));
    assertThat(first.replies()).containsExactly("E 22012", "Z I");
    assertThat(second.replies()).containsExactly("D 2", "C SELECT 1", "Z I");
  }

  @Test
  void aReadBehindASlowOneIsTakenBackAndItsFirstReplyIsDropped() {
    ScriptedServer server = batchOfTwo();
    node.advance(10);
    server.reply(row("1"));
    server.reply(row("dropped"));
    assertThat(server.requests()).containsExactly("Q SELECT 2");
    server.reply(row("2"));
    assertThat(first.replies()).containsExactly("D 1", "C SELECT 1", "Z I");
    assertThat(second.replies()).containsExactly("D 2", "C SELECT 1", "Z I");
  }

  @Test
  void cancellingAWaitingReadLeavesTheRunningOneAlone() {
    ScriptedServer server = batchOfTwo();
    second.cancel();
    server.reply(row("1"));
    server.reply(row("dropped"));
    assertThat(node.cancelled).isEmpty();
    assertThat(first.replies()).containsExactly("D 1", "C SELECT 1", "Z I");
    assertThat(second.replies()).containsExactly("E 57014", "Z I");
  }

  @Test
  void aCancelThatHitsTheNextReadIsNeverSeenByItsClient() {
    ScriptedServer server = batchOfTwo();
    first.cancel();
    server.reply(row("too late"));
    server.reply(error("ERROR", "57014").message('Z', 'I'));
    node.cancelConnections.get(0).hangUp();
    assertThat(server.requests()).containsExactly("Q SELECT 2");
    server.reply(row("2"));
    assertThat(first.replies()).containsExactly("E 57014", "Z I");
    assertThat(second.replies()).containsExactly("D 2", "C SELECT 1", "Z I");
  }

  @Test
  void theReplyOfAClientThatLeftReachesNobody() {
    ScriptedServer server = batchOfTwo();
    first.hangUp();
    server.reply(row("1"));
    server.reply(row("2"));
    assertThat(second.replies()).containsExactly("D 2", "C SELECT 1", "Z I");
  }

  @Test
  void aLongReplyIsStreamedAndThenCannotRunAgain() {
    first.query("SELECT 1");
    byte[] part = Arrays.copyOf(row("x".repeat(200_000)).bytes(), 100_000);
    node.server().reply(part);
    node.server().hangUp();
    assertThat(first.takeBytes()).isEqualTo(part);
    assertThat(first.replies()).containsExactly("closed");
  }

  @Test
  void aSettingThatTheServerReportsDuringAReadIsNotLost() {
    first.query("SELECT 1");
    node.server().requests();
    node.server()
        .reply(
            new Script()
                .message('C', "SELECT 0")
                .message('S', "TimeZone", "CET")
                .message('Z', 'I'));
    assertThat(first.replies()).isEmpty();
    assertThat(node.server().requests()).singleElement().asString().contains("timezone", "UTC");
  }
}
