package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.PoolMode;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.MessageSink;
import io.pgfleet.wire.ProtocolException;
import org.jspecify.annotations.Nullable;

/**
 * Reads a server's messages, matches them with the ledger, and passes on those that are for the
 * client.
 */
final class ReplyReader {
  /** The longest message that is gathered to be understood. A longer error is passed on unread. */
  private static final int MAX_GATHERED = 1 << 20;

  private static final String[] UNSETTLING_TAGS = {
    "SET", "RESET", "DISCARD", "COMMIT", "ROLLBACK", "DO", "CALL"
  };

  private final ProtocolState protocol;
  private final Ledger ledger;
  private final MessageStream stream = new MessageStream();
  private final CopyProbe probe;
  private boolean copyingIn;
  private boolean commandEnded;
  private boolean ranCommand;
  private boolean discardedLast;
  private boolean parametersMayDiffer;
  private @Nullable ErrorOrNotice fatalError;

  ReplyReader(ProtocolState protocol) {
    this.protocol = protocol;
    ledger = protocol.ledger;
    probe = new CopyProbe(protocol);
  }

  boolean atBoundary() {
    return stream.isIdle();
  }

  boolean isProbing() {
    return probe.isActive();
  }

  boolean isCopyingIn() {
    return copyingIn;
  }

  void probeIfDue() {
    probe.sendIfDue();
  }

  /**
   * Whether a parameter may have changed unreported. The server reports changes only just before
   * ReadyForQuery.
   */
  boolean parametersMayDiffer() {
    return parametersMayDiffer;
  }

  /** Whether a command of the client's ended between its last two ReadyForQuery messages. */
  boolean hasRunCommand() {
    return ranCommand;
  }

  /** Whether the last command that a client completed was DISCARD ALL. */
  boolean hasDiscardedLast() {
    return discardedLast;
  }

  @Nullable ErrorOrNotice fatalError() {
    return fatalError;
  }

  void take(ByteBuf in, long now) {
    take(in, false, now);
  }

  /** Reads replies until the ledger is empty. What follows them belongs to plain reads. */
  void takeOwed(ByteBuf in, long now) {
    take(in, true, now);
  }

  private void take(ByteBuf in, boolean onlyOwed, long now) {
    while (stream.run(in)
        && in.readableBytes() >= Frames.HEADER
        && !(onlyOwed && ledger.isEmpty())) {
      byte type = in.getByte(in.readerIndex());
      int length = Frames.bodyLength(in, protocol.settings.maxBytes());
      ReplyObserver observer = ledger.observer();
      boolean gathered = isGathered(type, length, observer);
      if (gathered && in.readableBytes() < Frames.HEADER + length) {
        return;
      }
      if ((type == Backend.READY || type == Backend.PARAMETER_STATUS)
          && protocol.channels.holdsReady()) {
        return;
      }
      int body = in.readerIndex() + Frames.HEADER;
      if (gathered && observer != null) {
        observer.saw(type, in, body, length);
      }
      MessageSink client = protocol.toClient();
      protocol.queryTracker.reply(type, now);
      boolean inserted = protocol.startupValues.hides(type);
      boolean passed = reply(type, in, body, length, now) && !inserted;
      if (passed) {
        protocol.counters.add(Stat.BYTES_SENT, (long) Frames.HEADER + length);
      }
      stream.start((long) Frames.HEADER + length, passed ? client : null);
    }
  }

  private static boolean isGathered(byte type, int length, @Nullable ReplyObserver observer) {
    boolean needed =
        switch (type) {
          case Backend.READY,
              Backend.COMMAND_COMPLETE,
              Backend.PARAMETER_STATUS,
              Backend.NOTIFICATION ->
              true;
          case Backend.ERROR -> length <= MAX_GATHERED;
          case Backend.DATA_ROW, Backend.ROW_DESCRIPTION, Backend.PARAMETER_DESCRIPTION ->
              observer != null && observer.reads();
          default -> false;
        };
    if (needed && length > MAX_GATHERED) {
      throw new ProtocolException(
          "the server sent a message of type " + (char) type + " longer than 1 MiB");
    }
    return needed;
  }

  /** Takes note of one message, and says whether the client gets it as it is. */
  private boolean reply(byte type, ByteBuf in, int body, int length, long now) {
    boolean forClient = ledger.visibility() == ReplyVisibility.CLIENT;
    switch (type) {
      case Backend.DATA_ROW,
          Backend.COPY_DATA,
          Backend.COPY_DONE,
          Backend.COPY_OUT,
          Backend.FUNCTION_RESULT,
          Backend.PARAMETER_DESCRIPTION ->
          expect(!ledger.isEmpty(), type);
      case Backend.NOTICE -> {}
      case Backend.NOTIFICATION -> forClient = notification(in.slice(body, length));
      case Backend.PARAMETER_STATUS -> forClient = parameter(in.slice(body, length));
      case Backend.PARSE_COMPLETE -> end(Frontend.PARSE, type);
      case Backend.BIND_COMPLETE -> end(Frontend.BIND, type);
      case Backend.CLOSE_COMPLETE -> closed();
      case Backend.ROW_DESCRIPTION, Backend.NO_DATA -> endUnlessQuery(Frontend.DESCRIBE, type);
      case Backend.EMPTY_QUERY, Backend.PORTAL_SUSPENDED -> endUnlessQuery(Frontend.EXECUTE, type);
      case Backend.COMMAND_COMPLETE -> completed(in, body, length);
      case Backend.COPY_IN, Backend.COPY_BOTH -> {
        expect(forClient && !ledger.isEmpty(), type);
        copyingIn = true;
      }
      case Backend.ERROR ->
          forClient =
              error(
                  length <= MAX_GATHERED ? ErrorOrNotice.read(in.slice(body, length)) : null, now);
      case Backend.READY -> forClient = ready(length == 1 ? in.getByte(body) : 0, now);
      default -> expect(false, type);
    }
    return forClient;
  }

  private boolean parameter(ByteBuf body) {
    return protocol.reports.take(
        Frames.readRaw(body), Frames.readRaw(body), ledger.visibility() != ReplyVisibility.NOBODY);
  }

  /**
   * Takes a notification. Those of the client's established channels come from the pool's listener
   * instead.
   */
  private boolean notification(ByteBuf body) {
    Frames.atLeast(body, 4);
    if (protocol.notificationSink != null) {
      protocol.notificationSink.accept(body);
      return false;
    }
    return protocol.channels.passes(Frames.readText(body.skipBytes(4)));
  }

  private void closed() {
    if (ledger.type() == Ledger.PROBE) {
      probe.closed();
    } else {
      end(Frontend.CLOSE, Backend.CLOSE_COMPLETE);
    }
  }

  private void completed(ByteBuf in, int body, int length) {
    commandEnded |= ledger.visibility() == ReplyVisibility.CLIENT;
    if (copyingIn) {
      copyingIn = false;
      ledger.strikeCopy(false);
    }
    for (String tag : UNSETTLING_TAGS) {
      parametersMayDiffer |=
          ledger.visibility() == ReplyVisibility.CLIENT && startsWith(in, body, length, tag);
    }
    if (startsWith(in, body, length, "COMMIT")) {
      protocol.channels.committed();
      protocol.userCode.transactionEnded(false);
    }
    boolean discarded = startsWith(in, body, length, "DISCARD ALL");
    discardedLast = ledger.visibility() == ReplyVisibility.CLIENT ? discarded : discardedLast;
    if (discarded || startsWith(in, body, length, "DEALLOCATE ALL")) {
      protocol.cache.clear(true);
      protocol.scrub.statementsDropped();
      protocol.placer.clear();
      protocol.session.statements.clear();
    }
    if (discarded) {
      protocol.sequences.forgotten(protocol.isLinked());
      if (!protocol.isLinked()) {
        protocol.scrub.done();
      }
      protocol.parameters.assume(Parameters.NONE);
      protocol.session.parameters = protocol.parameters.tracked();
    }
    endUnlessQuery(Frontend.EXECUTE, Backend.COMMAND_COMPLETE);
  }

  private static boolean startsWith(ByteBuf in, int body, int length, String tag) {
    for (int i = 0; i < tag.length(); i++) {
      if (i >= length || in.getByte(body + i) != tag.charAt(i)) {
        return false;
      }
    }
    return true;
  }

  private boolean error(@Nullable ErrorOrNotice report, long now) {
    protocol.queryTracker.error(report, now);
    ReplyObserver observer = ledger.observer();
    boolean fatal = report != null && (report.isFatal() || ledger.isEmpty());
    boolean clients = fatal || ledger.visibility() != ReplyVisibility.NOBODY;
    commandEnded |= clients;
    ErrorOrNotice shown =
        report == null || observer == null || fatal ? report : observer.explain(report);
    shown = shown == null ? null : protocol.startupValues.relocate(shown);
    if (clients && shown != null && shown.isAboutPlan()) {
      protocol.counters.add(Stat.PLAN_ERRORS, 1);
    }
    if (clients && shown != null && !shown.equals(report)) {
      shown.write(protocol.toClient().buffer());
      clients = false;
    }
    if (fatal) {
      fatalError = report;
      return clients;
    }
    expect(!ledger.isEmpty(), Backend.ERROR);
    byte failed = ledger.type();
    boolean extended =
        failed != Frontend.QUERY
            && failed != Frontend.FUNCTION_CALL
            && failed != Frontend.SYNC
            && failed != Ledger.PROBE;
    if (copyingIn && ledger.hasSyncInCopy()) {
      probe.start(extended);
    } else if (extended) {
      ledger.end(ReplyObserver.Outcome.FAILED);
      if (!ledger.skipToSync()) {
        protocol.groupFailed(true);
      }
    }
    copyingIn = false;
    return clients;
  }

  private boolean ready(byte status, long now) {
    byte type = ledger.type();
    expect(
        status != 0
            && (type == Frontend.QUERY
                || type == Frontend.SYNC
                || type == Frontend.FUNCTION_CALL
                || type == Ledger.PROBE),
        Backend.READY);
    boolean clients = ledger.visibility() == ReplyVisibility.CLIENT;
    if (status != Backend.IDLE && protocol.settings.mode() == PoolMode.STATEMENT) {
      throw new ProtocolException("transaction blocks not allowed in statement pooling mode");
    }
    protocol.status = status;
    parametersMayDiffer = false;
    if (type == Ledger.PROBE) {
      probe.ready(now);
      return false;
    }
    ledger.end(ReplyObserver.Outcome.DONE);
    return clients && clientReady(status == Backend.IDLE, now);
  }

  /** Says whether the client gets its ReadyForQuery now, or only after a state query. */
  private boolean clientReady(boolean idle, long now) {
    ranCommand = commandEnded;
    commandEnded = false;
    boolean last = ledger.isEmpty() && protocol.isGroupClosed();
    if (last) {
      settle(!idle);
    }
    if (idle) {
      protocol.userCode.transactionEnded(last);
    }
    protocol.channels.ready(idle);
    protocol.timing.ready(idle, !last, protocol.counters, now);
    boolean held =
        idle && last && protocol.possibleChanges.isRaised() && !protocol.unnamed.isPinned();
    protocol.advance(held ? LinkProgress.Event.SUSPECT_READY : LinkProgress.Event.READY);
    if (!held) {
      protocol.reports.tell();
    }
    return !held;
  }

  /** Brings the session up to date, once every request of the client's has been answered. */
  private void settle(boolean inTransaction) {
    protocol.literalSettings.settle(inTransaction);
    if (!inTransaction) {
      protocol.sequences.ran(false);
      protocol.placer.forgetPortals();
    }
  }

  private void endUnlessQuery(byte request, byte reply) {
    if (ledger.type() != Frontend.QUERY) {
      end(request, reply);
    }
  }

  private void end(byte request, byte reply) {
    expect(ledger.type() == request, reply);
    ledger.end(ReplyObserver.Outcome.DONE);
  }

  private static void expect(boolean owed, byte reply) {
    if (!owed) {
      throw new ProtocolException(
          "the server sent a message that it did not owe, of type " + (reply & 0xFF));
    }
  }
}
