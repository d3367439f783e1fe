package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.ProtocolException;
import org.jspecify.annotations.Nullable;

/** Reads a client's messages, enters each in the ledger, and passes it to the server. */
final class RequestReader {
  /** A longer query is streamed, and so not scanned. */
  static final int MAX_SCANNED = 1 << 20;

  /** A waiting message that is longer than this is not examined again after each reply. */
  private static final int MAX_REREAD = 4096;

  private final ProtocolState protocol;
  private final ReplyReader replies;
  private final MessageStream stream = new MessageStream();
  private final ExtendedQueryTranslator translator;
  private final DatabaseCommandWatch databaseCommands;
  private final SessionModeScan sessionMode;

  /** Whether work has been done for the next message, which must therefore go to this server. */
  private boolean begun;

  /** Whether the client has sent an Execute since its last Sync. */
  private boolean pipelined;

  /** Whether the next message is long, and waits until everything before it has been answered. */
  private boolean parked;

  RequestReader(ProtocolState protocol, ReplyReader replies) {
    this.protocol = protocol;
    this.replies = replies;
    translator = new ExtendedQueryTranslator(protocol, stream);
    databaseCommands = new DatabaseCommandWatch(protocol);
    sessionMode = new SessionModeScan(protocol);
  }

  void link() {
    sessionMode.link();
    begun = false;
    parked = false;
    pipelined = false;
  }

  boolean atBoundary() {
    return stream.isIdle();
  }

  /** Returns how many bytes of the present message the client has yet to send. */
  long restOfMessage() {
    return stream.remaining();
  }

  /**
   * Passes on the client's messages. With {@code stopAtTransactionEnd}, it stops between
   * transactions, so that a client with a full pipeline gives others a turn.
   */
  RequestProgress take(ByteBuf in, boolean stopAtTransactionEnd, long now) {
    int start = in.readerIndex();
    RequestProgress progress = RequestProgress.CONTINUE;
    while (progress == RequestProgress.CONTINUE) {
      progress =
          stream.run(in) ? next(in, stopAtTransactionEnd, now) : RequestProgress.NEED_MORE_BYTES;
    }
    protocol.counters().add(Stat.BYTES_RECEIVED, in.readerIndex() - start);
    protocol.requestCopy().add(in, start, in.readerIndex() - start);
    return progress;
  }

  private RequestProgress next(ByteBuf in, boolean stopAtTransactionEnd, long now) {
    replies.probeIfDue();
    protocol.startupValues().sendIfDue(protocol.syncGroup() == SyncGroup.SKIPPING);
    if (in.readableBytes() < Frames.HEADER) {
      return RequestProgress.NEED_MORE_BYTES;
    }
    byte type = in.getByte(in.readerIndex());
    int length = Frames.bodyLength(in, protocol.settings().maxBytes());
    return switch (type) {
      case Frontend.TERMINATE -> RequestProgress.TERMINATE;
      case Frontend.COPY_DATA, Frontend.COPY_DONE, Frontend.COPY_FAIL -> copy(type, length);
      case Frontend.FLUSH -> stream(length, !protocol.ledger().isEmpty());
      case Frontend.SYNC -> sync(length, now);
      case Frontend.QUERY,
          Frontend.FUNCTION_CALL,
          Frontend.PARSE,
          Frontend.BIND,
          Frontend.DESCRIBE,
          Frontend.EXECUTE,
          Frontend.CLOSE ->
          mustWait(stopAtTransactionEnd)
              ? protocol.waitForServer()
              : attempt(type, in, length, now);
      default -> throw Frontend.unknown(type);
    };
  }

  /**
   * Passes on a COPY message. If no reply is owed then no COPY is running, and the message is
   * dropped as the server would drop it.
   */
  private RequestProgress copy(byte type, int length) {
    if (protocol.ledger().isEmpty() || replies.isProbing()) {
      return stream(length, false);
    }
    if (type != Frontend.COPY_DATA) {
      if (protocol.ledger().isFull()) {
        return protocol.waitForServer();
      }
      protocol.mark(Ledger.COPY_END);
    }
    return stream(length, true);
  }

  private RequestProgress sync(int length, long now) {
    // A COPY waits for its data, which may be behind this Sync.
    boolean copying = replies.isCopyingIn() || protocol.ledger().hasCopyEnd();
    if (replies.isProbing()
        || protocol.ledger().isFull()
        || protocol.progress().holdsReady()
        || (!copying && followsSuspectGroup())) {
      return protocol.waitForServer();
    }
    protocol.possibleChanges().recheck();
    pipelined = false;

    protocol.prelude().forgetFailure();
    protocol.timing().request(now);
    protocol.queryTracker().request(now);
    protocol.sent(Frontend.SYNC, ReplyVisibility.CLIENT, null);
    return stream(length, true);
  }

  /**
   * Whether a request that begins a new Sync group must wait, either for the last group's outcome
   * or to give other clients a turn.
   */
  private boolean mustWait(boolean stopAtTransactionEnd) {
    return protocol.progress().holdsReady()
        || followsSuspectGroup()
        || (protocol.isGroupClosed()
            && stopAtTransactionEnd
            && !begun
            && protocol.progress().isAnswered()
            && protocol.status() == Backend.IDLE);
  }

  /** Whether the last Sync group must be answered before another may begin. */
  private boolean followsSuspectGroup() {
    return protocol.isGroupClosed()
        && !protocol.ledger().isEmpty()
        && protocol.possibleChanges().barsPipelining();
  }

  private RequestProgress attempt(byte type, ByteBuf in, int length, long now) {
    RequestProgress progress = request(type, in, length, now);
    begun = progress == RequestProgress.WAIT_FOR_SERVER;
    parked = begun && length > MAX_REREAD;
    return progress;
  }

  private RequestProgress request(byte type, ByteBuf in, int length, long now) {
    if (replies.isProbing()
        || protocol.ledger().hasCopyEnd()
        || protocol.ledger().isFull()
        || protocol.prelude().hasBarrier()
        || protocol.opener().holdsRequests()
        || (parked && !protocol.ledger().isEmpty())
        || protocol.channels().holdsRequests()) {
      return protocol.waitForServer();
    }
    protocol.possibleChanges().recheck();
    protocol.queryTracker().request(now);
    protocol.userCode().request(now);
    protocol.transaction().request();
    if ((type == Frontend.QUERY || type == Frontend.FUNCTION_CALL)
        && protocol.prelude().forgetFailure()) {
      // What had to precede this query failed, and its error stands for the query's.

      protocol.sendSync(ReplyVisibility.CLIENT, null);
      protocol.unnamed().queryWasSkipped();
      return stream(length, false);
    }
    if (protocol.syncGroup() == SyncGroup.SKIPPING) {
      return stream(length, false);
    }
    if (type == Frontend.QUERY && !protocol.settings().simpleQueries()) {
      throw new ProtocolException("PQexec disallowed");
    }
    RequestProgress admitted = databaseCommands.inspect(type, in, length);
    if (admitted != RequestProgress.CONTINUE) {
      return admitted;
    }
    if (type == Frontend.QUERY && pipelined) {
      protocol.leftovers().add(LeftoverState.QUERY_IN_PIPELINE);
    }
    pipelined |= type == Frontend.EXECUTE;
    protocol.timing().request(now);
    protocol.cache().closeStale();
    if (!protocol.settings().shared() && sessionMode.mustWait(type)) {
      return protocol.waitForServer();
    }
    if (!protocol.settings().shared() && !sessionMode.inspect(type, in, length)) {
      return RequestProgress.NEED_MORE_BYTES;
    }
    if (type == Frontend.EXECUTE) {
      protocol.sequences().ran(true);
    }
    if (!protocol.settings().shared() && refusesPastLimit(type)) {
      return stream(length, false);
    }
    if (!protocol.settings().shared()) {
      return type == Frontend.QUERY
          ? sessionQuery(in, length)
          : pass(type, length, sessionMode.observer());
    }
    return switch (type) {
      case Frontend.QUERY -> query(in, length);
      case Frontend.FUNCTION_CALL -> functionCall(in, length);
      default -> translator.take(type, in, length);
    };
  }

  /** Fails a Query or an Execute whose statement is past its limit, and returns whether it did. */
  boolean refusesPastLimit(byte type) {
    ErrorOrNotice refusal =
        type == Frontend.QUERY || type == Frontend.EXECUTE ? protocol.queryTracker().admit() : null;
    if (refusal != null && type == Frontend.QUERY) {
      protocol.sendFailingQuery(refusal);
    } else if (refusal != null) {
      protocol.sendFailure(() -> refusal);
    }
    return refusal != null;
  }

  private RequestProgress functionCall(ByteBuf in, int length) {
    if (length >= Integer.BYTES) {
      if (in.readableBytes() < Frames.HEADER + Integer.BYTES) {
        return RequestProgress.NEED_MORE_BYTES;
      }
      SqlFindings findings =
          protocol.userCode().ofFunctionCall(in.getInt(in.readerIndex() + Frames.HEADER));
      protocol.possibleChanges().raise(findings, null);
      if (!protocol.sequences().admitQuery(findings)) {
        return protocol.waitForServer();
      }
    }
    protocol.sequences().ran(true);
    return pass(Frontend.FUNCTION_CALL, length, null);
  }

  private RequestProgress query(ByteBuf in, int length) {
    SqlFindings findings = SqlFindings.UNREAD;
    if (length <= MAX_SCANNED) {
      if (in.readableBytes() < Frames.HEADER + length) {
        return RequestProgress.NEED_MORE_BYTES;
      }
      findings =
          protocol
              .placer()
              .unfold(
                  protocol
                      .queryTracker()
                      .scan(in, in.readerIndex() + Frames.HEADER, Math.max(0, length - 1)));
    } else {
      protocol.queryTracker().about(null);
    }
    if (refusesPastLimit(Frontend.QUERY)) {
      return stream(length, false);
    }
    findings = protocol.userCode().withHiddenCode(findings);
    if (!protocol.channels().admit(findings)) {
      return protocol.waitForServer();
    }
    protocol.possibleChanges().raise(findings, null);
    if (!protocol.placer().place(findings, true)
        || !protocol.sequences().admitQuery(findings)
        || mustWaitToRewrite(findings)) {
      return protocol.waitForServer();
    }
    protocol.sent(
        Frontend.QUERY,
        ReplyVisibility.CLIENT,
        protocol.placer().follow(findings, protocol.unnamed().drop()));
    protocol.sequences().ran(true);
    protocol.literalSettings().sent(findings);
    if (length > MAX_SCANNED) {
      stream.start((long) Frames.HEADER + length, new LongText(protocol, length));
      return RequestProgress.CONTINUE;
    }
    return writeQuery(findings, in, length);
  }

  private RequestProgress sessionQuery(ByteBuf in, int length) {
    SqlFindings findings = length == 0 ? SqlFindings.NONE : sessionMode.query();
    if (mustWaitToRewrite(findings)) {
      return protocol.waitForServer();
    }
    protocol.sent(Frontend.QUERY, ReplyVisibility.CLIENT, null);
    return writeQuery(findings, in, length);
  }

  private boolean mustWaitToRewrite(SqlFindings findings) {
    return !protocol.ledger().isEmpty() && protocol.startupValues().mustRewrite(findings);
  }

  private RequestProgress writeQuery(SqlFindings findings, ByteBuf in, int length) {
    boolean rewrites =
        protocol.startupValues().mustRewrite(findings)
            && in.readableBytes() >= Frames.HEADER + length;
    if (rewrites) {
      protocol.startupValues().rewrite(findings, in, length);
    }
    return stream(length, !rewrites);
  }

  private RequestProgress pass(byte type, int length, @Nullable ReplyObserver observer) {
    protocol.sent(type, ReplyVisibility.CLIENT, observer);
    return stream(length, true);
  }

  private RequestProgress stream(int length, boolean passed) {
    stream.start((long) Frames.HEADER + length, passed ? protocol.toServer() : null);
    return RequestProgress.CONTINUE;
  }
}
