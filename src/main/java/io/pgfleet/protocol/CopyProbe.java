package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.MessageSink;

/**
 * Finds out how many Syncs a failed COPY left to be answered.
 *
 * <p>A server ignores the Syncs that it reads during a COPY and answers those that it reads after
 * the error, and nothing says which were which. So we send Sync, Close, Sync: every ReadyForQuery
 * before the CloseComplete but the last is the client's.
 */
final class CopyProbe {
  private final ProtocolState protocol;
  private boolean active;
  private boolean due;
  private boolean extended;
  private boolean closed;
  private int answers;

  CopyProbe(ProtocolState protocol) {
    this.protocol = protocol;
  }

  boolean isActive() {
    return active;
  }

  void start(boolean afterExecute) {
    protocol.ledger().strikeCopy(true);
    protocol.mark(Ledger.PROBE);
    if (afterExecute) {
      protocol.ledger().end(ReplyObserver.Outcome.FAILED);
    }
    active = true;
    due = true;
    extended = afterExecute;
    closed = false;
    answers = 0;
  }

  /** Sends the probe if one is due. It must be called between two of the client's messages. */
  void sendIfDue() {
    if (due) {
      due = false;
      ByteBuf out = protocol.toServer().buffer();
      Frames.empty(out, Frontend.SYNC);
      Frontend.describeOrClose(out, Frontend.CLOSE, protocol.cache().newName());
      Frames.empty(out, Frontend.SYNC);
    }
  }

  void closed() {
    closed = true;
  }

  void ready(long now) {
    if (!closed) {
      answers++;
      return;
    }
    MessageSink client = protocol.toClient();
    protocol.ledger().end(ReplyObserver.Outcome.DONE);
    active = false;
    protocol.advance(LinkProgress.ANSWERED);
    // Without a Sync of the client's, a direct connection would still be skipping.
    protocol.groupFailed(extended && answers == 1);
    if (answers > 1) {
      protocol.transaction().ready(protocol.status() == Backend.IDLE);
      protocol.tellParameters();
    }
    for (int left = answers - 1; left > 0; left--) {
      Backend.ready(client.buffer(), protocol.status());
      protocol.timing().ready(protocol.status() == Backend.IDLE, false, protocol.counters(), now);
    }
  }
}
