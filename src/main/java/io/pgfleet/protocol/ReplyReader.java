package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.PoolMode;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.MessageSink;
import io.pgfleet.wire.ProtocolException;
import org.jspecify.annotations.Nullable;

/** Matches a server's messages with the ledger, and passes on those that are for the client. */
final class ReplyReader {

  private static final String[] UNSETTLING_TAGS = {
    "SET", "RESET", "DISCARD", "COMMIT", "ROLLBACK", "DO", "CALL"
  };

  private final ProtocolState protocol;
  private final Ledger ledger;
  private final MessageStream stream = new MessageStream();
  private final ServerMessage message = new ServerMessage();
  private final CopyProbe probe;
  private boolean copyingIn;
  private boolean commandEnded;
  private boolean ranCommand;
  private boolean discardedLast;
  private boolean parametersMayDiffer;
  private @Nullable ErrorOrNotice fatalError;

  ReplyReader(ProtocolState protocol) {
    this.protocol = protocol;
    ledger = protocol.ledger();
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
        && fatalError == null
        && !(onlyOwed && ledger.isEmpty())
        && message.find(in, in.readerIndex(), protocol.settings().maxBytes())) {
      byte type = message.type();
      ReplyObserver observer = ledger.observer();
      boolean gathered = message.mustBeGathered(observer);
      if ((gathered && !message.hasArrived())
          || ((type == Backend.READY || type == Backend.PARAMETER_STATUS)
              && protocol.channels().holdsReady())) {
        return;
      }
      RequestCopy.Step step = protocol.requestCopy().before(message, in);
      if (step == RequestCopy.Step.WAIT) {
        return;
      } else if (step == RequestCopy.Step.LOOK_AGAIN) {
        continue;
      }
      if (gathered && observer != null) {
        message.showTo(observer);
      }
      MessageSink client = protocol.toClient();
      protocol.queryTracker().reply(type, now);
      boolean inserted = protocol.startupValues().hides(type);
      boolean passed = reply(now) && !inserted;
      if (passed) {
        protocol.counters().add(Stat.BYTES_SENT, message.size());
      }
      stream.start(message.size(), passed ? client : null);
    }
  }

  /** Takes note of the present message, and returns whether the client gets it as it is. */
  private boolean reply(long now) {
    boolean forClient = ledger.visibility() == ReplyVisibility.CLIENT;
    switch (message.type()) {
      case Backend.DATA_ROW,
          Backend.COPY_DATA,
          Backend.COPY_DONE,
          Backend.COPY_OUT,
          Backend.FUNCTION_RESULT,
          Backend.PARAMETER_DESCRIPTION ->
          message.expect(!ledger.isEmpty());
      // A client that outlives its server must not be told that its connection ends.
      case Backend.NOTICE ->
          forClient &= !(protocol.settings().shared() && message.isCrashNotice());
      case Backend.NOTIFICATION -> forClient = protocol.channels().notified(message.body());
      case Backend.PARAMETER_STATUS ->
          forClient =
              protocol.parameterStatus(
                  message.body(), ledger.visibility() != ReplyVisibility.NOBODY);
      case Backend.PARSE_COMPLETE -> end(Frontend.PARSE);
      case Backend.BIND_COMPLETE -> end(Frontend.BIND);
      case Backend.CLOSE_COMPLETE -> closed();
      case Backend.ROW_DESCRIPTION, Backend.NO_DATA -> endUnlessQuery(Frontend.DESCRIBE);
      case Backend.EMPTY_QUERY, Backend.PORTAL_SUSPENDED -> endUnlessQuery(Frontend.EXECUTE);
      case Backend.COMMAND_COMPLETE -> completed();
      case Backend.COPY_IN, Backend.COPY_BOTH -> {
        message.expect(forClient && !ledger.isEmpty());
        copyingIn = true;
      }
      case Backend.ERROR -> forClient = error(message.error(), now);
      case Backend.READY -> forClient = ready(message.status(), now);
      default -> message.expect(false);
    }
    return forClient;
  }

  private void closed() {
    if (ledger.type() == Ledger.PROBE) {
      probe.closed();
    } else {
      end(Frontend.CLOSE);
    }
  }

  private void completed() {
    commandEnded |= ledger.visibility() == ReplyVisibility.CLIENT;
    if (copyingIn) {
      copyingIn = false;
      ledger.strikeCopy(false);
    }
    for (String tag : UNSETTLING_TAGS) {
      parametersMayDiffer |= ledger.visibility() == ReplyVisibility.CLIENT && message.hasTag(tag);
    }
    if (message.hasTag("COMMIT")) {
      protocol.channels().committed();
      protocol.userCode().transactionEnded(false);
    }
    boolean discarded = message.hasTag("DISCARD ALL");
    discardedLast = ledger.visibility() == ReplyVisibility.CLIENT ? discarded : discardedLast;
    if (discarded || message.hasTag("DEALLOCATE ALL")) {
      protocol.cache().clear(true);
      protocol.scrub().statementsDropped();
      protocol.placer().clear();
      protocol.session().statements.clear();
    }
    if (discarded) {
      protocol.sequences().forgotten(protocol.isLinked());
      if (!protocol.isLinked()) {
        protocol.scrub().done();
      }
      protocol.session().settings.applied(protocol.parameters(), Parameters.NONE);
    }
    endUnlessQuery(Frontend.EXECUTE);
  }

  private boolean error(@Nullable ErrorOrNotice report, long now) {
    protocol.queryTracker().error(report, now);
    ReplyObserver observer = ledger.observer();
    if (report != null
        && (report.isFatal() || ledger.isEmpty() || protocol.requestCopy().isDemoted())) {
      fatalError = report;
      return false;
    }
    boolean clients = ledger.visibility() != ReplyVisibility.NOBODY;
    commandEnded |= clients;
    ErrorOrNotice shown = report == null || observer == null ? report : observer.explain(report);
    shown = shown == null ? null : protocol.startupValues().relocate(shown);
    if (clients && shown != null && shown.isAboutPlan()) {
      protocol.counters().add(Stat.PLAN_ERRORS, 1);
    }
    if (clients && shown != null && !shown.equals(report)) {
      shown.write(protocol.toClient().buffer());
      clients = false;
    }
    message.expect(!ledger.isEmpty());
    byte failed = ledger.type();
    boolean extended = !Frontend.isAnsweredByReady(failed) && failed != Ledger.PROBE;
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
    message.expect(Frontend.isAnsweredByReady(type) || type == Ledger.PROBE);
    boolean clients = ledger.visibility() == ReplyVisibility.CLIENT;
    if (status != Backend.IDLE && protocol.settings().mode() == PoolMode.STATEMENT) {
      throw new ProtocolException("transaction blocks not allowed in statement pooling mode");
    }
    protocol.setStatus(status);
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
      protocol.userCode().transactionEnded(last);
    }
    protocol.channels().ready(idle);
    protocol.transaction().ready(idle);
    if (!protocol.transaction().isBusy()) {
      protocol.queryTracker().answered();
      protocol.session().permits.release();
    }
    protocol.timing().ready(idle, !last, protocol.counters(), now);
    boolean held =
        idle && last && protocol.possibleChanges().isRaised() && !protocol.unnamed().isPinned();
    protocol.advance(held ? LinkProgress.READY_HELD : LinkProgress.ANSWERED);
    if (!held) {
      protocol.tellParameters();
    }
    if (idle && last && protocol.settings().shared() && !protocol.possibleChanges().isRaised()) {
      protocol.checkpoint();
    }
    return !held;
  }

  /** Brings the session up to date, once every request of the client's has been answered. */
  private void settle(boolean inTransaction) {
    protocol.literalSettings().settle(inTransaction);
    if (!inTransaction) {
      protocol.sequences().ran(false);
      protocol.placer().forgetPortals();
    }
  }

  private void endUnlessQuery(byte request) {
    if (ledger.type() != Frontend.QUERY) {
      end(request);
    }
  }

  private void end(byte request) {
    message.expect(ledger.type() == request);
    ledger.end(ReplyObserver.Outcome.DONE);
  }
}
