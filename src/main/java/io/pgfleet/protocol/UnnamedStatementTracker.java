package io.pgfleet.protocol;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.parameters.LiteralSettings;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.stats.Shape;
import io.pgfleet.wire.ErrorOrNotice;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a server's unnamed statement its client's. While a client stays on one server nothing needs
 * doing; this notes which of its statements survived, and prepares that again on the next server.
 */
final class UnnamedStatementTracker {
  /** Past this much text in flight the client is not read. */
  private static final int MAX_BACKLOG = 4 << 20;

  private static final int SMALL = 4096;

  /** An unanswered Parse, whose body is in the backlog. */
  private record PendingParse(
      int length, SqlFindings findings, Shape shape, LiteralSettings literalSettings) {}

  private final ProtocolState protocol;
  private final ByteBuf backlog = Unpooled.buffer(256);
  private final ArrayDeque<PendingParse> pending = new ArrayDeque<>(2);
  private final ReplyObserver parsed = new Parsed();
  private final ReplyObserver dropped = new Dropped();

  /**
   * The client whose unnamed statement the server has, and that statement's version. A version of 0
   * means none.
   */
  private long owner;

  private long version;

  /** Requests in flight that replace or drop it, the group of the latest, and what that holds. */
  private int inFlight;

  private long touchedIn = -1;
  private SqlFindings latest = SqlFindings.NONE;
  private boolean unbound;
  private long backlogFindingsBytes;

  UnnamedStatementTracker(ProtocolState protocol) {
    this.protocol = protocol;
  }

  /** Keeps a Parse's body until it is answered. A length of 0 keeps nothing. */
  ReplyObserver parse(ByteBuf in, int from, int length, SqlFindings findings) {
    backlog.writeBytes(in, from, length);
    pending.add(
        new PendingParse(
            length,
            findings,
            requireNonNull(protocol.queryTracker().entering()),
            protocol.literalSettings().current()));
    backlogFindingsBytes += findings.bytes();
    protocol.session().unnamed.used = false;
    updateMemoryCharge();
    touch(findings);
    unbound = length == 0;
    return parsed;
  }

  /** Returns the observer for a simple query or a Close, which drops the unnamed statement. */
  ReplyObserver drop() {
    touch(SqlFindings.NONE);
    unbound = false;
    return dropped;
  }

  void bound() {
    protocol.session().unnamed.used = true;
    unbound = false;
  }

  ReplyObserver describe() {
    UnnamedStatement own = protocol.session().unnamed;
    return new DescribeObserver() {
      @Override
      public void ended(Outcome outcome) {
        StatementKey key = own.key();
        if (outcome == Outcome.DONE && key != null) {
          own.described = key.described(types, columns, null);
          updateMemoryCharge();
        }
      }
    };
  }

  private void updateMemoryCharge() {
    protocol.session().bytesInFlight =
        backlogFindingsBytes + (backlog.capacity() > SMALL ? backlog.capacity() : 0);
    protocol.session().updateMemoryCharge();
  }

  private void touch(SqlFindings findings) {
    inFlight++;
    touchedIn = protocol.group();
    latest = findings;
  }

  boolean isBacklogged() {
    return backlog.writerIndex() > MAX_BACKLOG;
  }

  boolean isPinned() {
    return unbound && protocol.session().unnamed.version != 0;
  }

  /** Whether it is certain which statement the client's next message would find. */
  boolean isKnown() {
    return inFlight == 0 || touchedIn == protocol.group();
  }

  SqlFindings findings() {
    return inFlight > 0 ? latest : protocol.session().unnamed.findings;
  }

  /**
   * Returns the shape of the statement that a Bind would find, or null if there is none. A skipped
   * Parse does not change that.
   */
  @Nullable Shape shape() {
    return pending.isEmpty() ? protocol.session().unnamed.shape : pending.getLast().shape;
  }

  /** Whether the server's unnamed statement is the client's, or will be. */
  boolean isInPlace() {
    long wanted = protocol.session().unnamed.version;
    return inFlight > 0 || (wanted == version && (wanted == 0 || owner == protocol.session().id));
  }

  /** Parses the client's unnamed statement on this server, before a Bind or a Describe. */
  StatementPreparer.Readiness restore(StatementPreparer preparer, StatementPreparer.Use use) {
    ClientSession session = protocol.session();
    long wanted = session.unnamed.version;
    StatementKey key = session.unnamed.key();
    updateMemoryCharge();
    if (session.unnamed.wasShed) {
      protocol.sendFailure(
          () ->
              ErrorOrNotice.error(
                  "53200",
                  "the pooler was short of memory and dropped the unnamed statement after it had run; parse it again"));
      return StatementPreparer.Readiness.ANSWERED;
    }
    if (key == null) {
      // The client has none, so the server must say so too.
      protocol.sendClose("", drop());
      return StatementPreparer.Readiness.READY;
    }
    lostOnServer();
    return preparer.prepareAgain(
        key,
        session.unnamed.literalSettings,
        use,
        "",
        found -> {
          if (found != null) {
            owner = session.id;
            version = wanted;
          }
        });
  }

  /** Records that the node's own query has dropped or replaced the unnamed statement. */
  void lostOnServer() {
    owner = -1;
    version = -1;
  }

  /** Drops the client's unnamed statement, as its skipped query would have done. */
  void queryWasSkipped() {
    protocol.session().unnamed.clear();
  }

  private final class Parsed implements ReplyObserver {
    @Override
    public void ended(Outcome outcome) {
      PendingParse parse = pending.remove();
      backlogFindingsBytes -= parse.findings.bytes();
      if (outcome == Outcome.DONE) {
        inFlight--;
        protocol
            .session()
            .unnamed
            .set(backlog, parse.length, parse.findings, parse.shape, parse.literalSettings);
        owner = protocol.session().id;
        version = protocol.session().unnamed.version;
      } else {
        backlog.skipBytes(parse.length);
        dropped.ended(outcome);
      }
      if (!backlog.isReadable()) {
        backlog.clear().capacity(Math.min(backlog.capacity(), SMALL));
      }
      updateMemoryCharge();
    }
  }

  private final class Dropped implements ReplyObserver {
    @Override
    public void ended(Outcome outcome) {
      inFlight--;
      if (outcome != Outcome.SKIPPED) {
        protocol.session().unnamed.clear();
        version = 0;
        protocol.session().updateMemoryCharge();
      }
    }
  }
}
