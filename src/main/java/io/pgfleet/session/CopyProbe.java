package io.pgfleet.session;

import io.netty.buffer.ByteBuf;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;

/**
 * Finds out how many Syncs a failed COPY left to be answered.
 *
 * <p>A server ignores the Syncs that it reads during a COPY and answers those that it reads after
 * the error, and nothing says which were which. So we send Sync, Close, Sync: every ReadyForQuery
 * before the CloseComplete but the last is the client's.
 */
final class CopyProbe {
  private final Conversation talk;
  private boolean active;
  private boolean due;
  private boolean extended;
  private boolean closed;
  private int answers;

  CopyProbe(Conversation talk) {
    this.talk = talk;
  }

  boolean isActive() {
    return active;
  }

  void start(boolean afterExecute) {
    talk.ledger.strikeCopy(true);
    talk.ledger.add(Ledger.PROBE, Audience.NOBODY, null);
    if (afterExecute) {
      talk.ledger.end(Witness.Outcome.FAILED);
    }
    active = true;
    due = true;
    extended = afterExecute;
    closed = false;
    answers = 0;
  }

  /** Called between two of the client's messages. */
  void sendIfDue() {
    if (due) {
      due = false;
      ByteBuf out = talk.toServer.buffer();
      Frames.empty(out, Frontend.SYNC);
      Frontend.aboutStatement(out, Frontend.CLOSE, talk.cache.newName());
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
    talk.ledger.end(Witness.Outcome.DONE);
    active = false;
    talk.answered = true;
    talk.open = false;
    // Without a Sync of the client's, a direct connection would still be skipping.
    talk.skipping = extended && answers == 1;
    for (int left = answers - 1; left > 0; left--) {
      Backend.ready(talk.toClient.buffer(), talk.status);
      talk.timing.ready(talk.status == Backend.IDLE, false, talk.counters, now);
    }
  }
}
