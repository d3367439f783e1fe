package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.Outbox;
import io.pgfleet.wire.Report;

/** Answers, with no server, the request that a client had sent when it cancelled in the queue. */
public final class Refusal {
  private static final Report CANCELED =
      Report.error("57014", "canceling statement due to user request");

  private final MessageStream stream = new MessageStream();
  private long doomed;
  private boolean skipping;
  private byte status = Backend.IDLE;

  private Refusal() {}

  /**
   * Refuses the first query or Sync group in the buffer. If that would have begun a transaction and
   * more is queued behind it, the transaction has failed: the rest must not be committed piecemeal.
   */
  public static Refusal ofCancel(Session session, ByteBuf buffered) {
    QueuedRequest first = new QueuedRequest(session.state, buffered);
    if (first.replacesUnnamed()) {
      session.state.unnamed.clear();
    }
    session.state.aborted |= first.mayBeginTransaction() && first.hasFollowers();
    Refusal refusal = new Refusal();
    refusal.doomed = 1;
    refusal.status = session.state.aborted ? Backend.FAILED : Backend.IDLE;
    return refusal;
  }

  /** Takes what it can; {@code GO} says that the client's next request is an ordinary one. */
  public Pace take(ByteBuf in, Outbox toClient, long mostBytes) {
    while (stream.run(in)) {
      if (doomed <= 0 && !skipping) {
        return Pace.GO;
      }
      if (in.readableBytes() < Frames.HEADER) {
        break;
      }
      byte type = in.getByte(in.readerIndex());
      if (type == Frontend.TERMINATE) {
        return Pace.LEAVING;
      }
      long size = (long) Frames.HEADER + Frames.bodyLength(in, mostBytes);
      answer(type, toClient);
      doomed -= size;
      stream.start(size, null);
    }
    return Pace.HUNGRY;
  }

  private void answer(byte type, Outbox toClient) {
    boolean simple = type == Frontend.QUERY || type == Frontend.FUNCTION_CALL;
    if (type == Frontend.SYNC) {
      skipping = false;
      Backend.ready(toClient.buffer(), status);
    } else if (!skipping && Frontend.needsServer(type)) {
      CANCELED.write(toClient.buffer());
      skipping = !simple;
      if (simple) {
        Backend.ready(toClient.buffer(), status);
      }
    }
  }

  /** For a message that needs no server and no answer, such as late COPY data. */
  public static Refusal ofStray() {
    Refusal refusal = new Refusal();
    refusal.doomed = 1;
    return refusal;
  }
}
