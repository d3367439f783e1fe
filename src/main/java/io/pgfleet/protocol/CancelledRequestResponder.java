package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.MessageSink;

/** Answers, without a server, a request that its client cancelled while it was queued. */
public final class CancelledRequestResponder {
  private static final ErrorOrNotice CANCELED =
      ErrorOrNotice.error("57014", "canceling statement due to user request");

  private final MessageStream stream = new MessageStream();
  private final byte status;
  private boolean started;
  private boolean skipping;

  private CancelledRequestResponder(byte status) {
    this.status = status;
  }

  /**
   * Refuses the first query or Sync group in the buffer. If that would have begun a transaction and
   * more is queued behind it, the transaction has failed: the rest must not be committed piecemeal.
   */
  public static CancelledRequestResponder ofCancel(ClientSession session, ByteBuf buffered) {
    QueuedRequest first = new QueuedRequest(session, buffered);
    if (first.replacesUnnamed()) {
      session.unnamed.clear();
    }
    session.aborted |= first.mayBeginTransaction() && first.hasFollowers();
    return new CancelledRequestResponder(session.aborted ? Backend.FAILED : Backend.IDLE);
  }

  /**
   * Consumes the cancelled request as far as it has arrived, and returns {@code CONTINUE} once all
   * of it is answered.
   */
  public RequestProgress take(ByteBuf in, MessageSink toClient, long maxBytes) {
    while (stream.run(in)) {
      if (started && !skipping) {
        return RequestProgress.CONTINUE;
      }
      if (in.readableBytes() < Frames.HEADER) {
        break;
      }
      byte type = in.getByte(in.readerIndex());
      if (type == Frontend.TERMINATE) {
        return RequestProgress.TERMINATE;
      }
      long size = (long) Frames.HEADER + Frames.bodyLength(in, maxBytes);
      answer(type, toClient);
      started = true;
      stream.start(size, null);
    }
    return RequestProgress.NEED_MORE_BYTES;
  }

  private void answer(byte type, MessageSink toClient) {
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

  /** Makes a responder that drops a message which needs no answer, such as late COPY data. */
  public static CancelledRequestResponder ofStray() {
    return new CancelledRequestResponder(Backend.IDLE);
  }
}
