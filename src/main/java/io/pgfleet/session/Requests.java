package io.pgfleet.session;

import io.netty.buffer.ByteBuf;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.ProtocolException;

/** Reads a client's messages, enters each in the ledger, and passes it to the server. */
final class Requests {
  /** A longer query is streamed, and so not scanned. */
  static final int MOST_SCANNED = 1 << 20;

  /** A longer message that has had to wait is not read again after each reply. */
  private static final int MOST_REREAD = 4096;

  private final Conversation talk;
  private final Replies replies;
  private final Flow flow = new Flow();
  private final Translator translator;

  /** Whether work has been done for the next message, which must therefore go to this server. */
  private boolean begun;

  /** Whether the client has sent an Execute since its last Sync. */
  private boolean pipelined;

  /** Whether the next message is long, and waits until everything before it has been answered. */
  private boolean parked;

  Requests(Conversation talk, Replies replies) {
    this.talk = talk;
    this.replies = replies;
    translator = new Translator(talk, flow);
  }

  void link() {
    begun = false;
    parked = false;
    pipelined = false;
  }

  boolean atBoundary() {
    return flow.isIdle();
  }

  Pace take(ByteBuf in, long now) {
    int before = in.readableBytes();
    Pace pace = Pace.GO;
    while (pace == Pace.GO) {
      pace = flow.run(in) ? next(in, now) : Pace.HUNGRY;
    }
    talk.counters.add(Stat.BYTES_RECEIVED, before - in.readableBytes());
    return pace;
  }

  private Pace next(ByteBuf in, long now) {
    replies.probeIfDue();
    if (in.readableBytes() < Frames.HEADER) {
      return Pace.HUNGRY;
    }
    byte type = in.getByte(in.readerIndex());
    int length = Frames.bodyLength(in, talk.terms.mostBytes());
    return switch (type) {
      case Frontend.TERMINATE -> Pace.LEAVING;
      case Frontend.COPY_DATA, Frontend.COPY_DONE, Frontend.COPY_FAIL -> copy(type, length);
      case Frontend.FLUSH -> flow(length, !talk.ledger.isEmpty());
      case Frontend.SYNC -> sync(length, now);
      case Frontend.QUERY,
          Frontend.FUNCTION_CALL,
          Frontend.PARSE,
          Frontend.BIND,
          Frontend.DESCRIBE,
          Frontend.EXECUTE,
          Frontend.CLOSE ->
          turn(type, in, length, now);
      default -> throw Frontend.unknown(type);
    };
  }

  /** With nothing owed no COPY is running, and the server would ignore these too. */
  private Pace copy(byte type, int length) {
    if (talk.ledger.isEmpty() || replies.isProbing()) {
      return flow(length, false);
    }
    if (type != Frontend.COPY_DATA) {
      if (talk.ledger.isFull()) {
        return talk.hold();
      }
      talk.ledger.add(Ledger.COPY_END, Audience.NOBODY, null);
      talk.unflushed = true;
    }
    return flow(length, true);
  }

  private Pace sync(int length, long now) {
    if (replies.isProbing() || talk.ledger.isFull() || talk.owesReady) {
      return talk.hold();
    }
    pipelined = false;
    talk.skipping = false;
    talk.prelude.forgetFailure();
    talk.timing.request(now);
    talk.sent(Frontend.SYNC, Audience.CLIENT, null);
    return flow(length, true);
  }

  private Pace turn(byte type, ByteBuf in, int length, long now) {
    if (talk.owesReady
        || (!talk.open
            && !talk.skipping
            && !talk.ledger.isEmpty()
            && talk.suspicion.barsPipelining())) {
      return talk.hold();
    }
    if (talk.yielding
        && !begun
        && talk.answered
        && talk.status == Backend.IDLE
        && !talk.open
        && !talk.skipping
        && !talk.unnamed.isPinned()) {
      return talk.hold();
    }
    Pace pace = request(type, in, length, now);
    begun = pace == Pace.HELD;
    parked = begun && length > MOST_REREAD;
    return pace;
  }

  private Pace request(byte type, ByteBuf in, int length, long now) {
    if (replies.isProbing()
        || talk.ledger.hasCopyEnd()
        || talk.ledger.isFull()
        || talk.barriers > 0
        || (parked && !talk.ledger.isEmpty())
        || talk.channels.holdsRequests()) {
      return talk.hold();
    }
    if (type == Frontend.QUERY && talk.prelude.forgetFailure()) {
      // What had to precede this query failed, and its error stands for the query's.
      talk.skipping = false;
      talk.sendSync(Audience.CLIENT, null);
      talk.unnamed.dropped();
      return flow(length, false);
    }
    if (talk.skipping) {
      return flow(length, false);
    }
    if (type == Frontend.QUERY && !talk.terms.simpleQueries()) {
      throw new ProtocolException("PQexec disallowed");
    }
    talk.muddled |= type == Frontend.QUERY && pipelined;
    pipelined |= type == Frontend.EXECUTE;
    talk.timing.request(now);
    talk.suspicion.recheck();
    talk.cache.closeStale();
    if (!talk.terms.shared() && !talk.resets.inspect(type, in, length)) {
      return Pace.HUNGRY;
    }
    if (type == Frontend.EXECUTE || type == Frontend.FUNCTION_CALL) {
      talk.sequences.ran(true);
    }
    if (!talk.terms.shared() || type == Frontend.FUNCTION_CALL) {
      talk.sent(type, Audience.CLIENT, null);
      return flow(length, true);
    }
    return type == Frontend.QUERY ? query(in, length) : translator.take(type, in, length);
  }

  private Pace query(ByteBuf in, int length) {
    Findings findings = Findings.UNREAD;
    if (length <= MOST_SCANNED) {
      if (in.readableBytes() < Frames.HEADER + length) {
        return Pace.HUNGRY;
      }
      findings =
          talk.realNames.unfold(
              translator.scan(in, in.readerIndex() + Frames.HEADER, Math.max(0, length - 1)));
    }
    if (!talk.channels.admit(findings)
        || !talk.realNames.place(findings, true)
        || !talk.sequences.admitQuery(findings)) {
      return talk.hold();
    }
    talk.sent(
        Frontend.QUERY, Audience.CLIENT, talk.realNames.follow(findings, talk.unnamed.drop()));
    talk.sequences.ran(true);
    talk.dialects.sent(findings);
    return flow(length, true);
  }

  private Pace flow(int length, boolean passed) {
    flow.start((long) Frames.HEADER + length, passed ? talk.toServer : null);
    return Pace.GO;
  }
}
