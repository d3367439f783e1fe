package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.sql.TransactionCommand;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.MessageSink;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Answers one query or Sync group without a server. */
public final class LocalResponder {
  static final ErrorOrNotice TRANSACTION_LOST =
      ErrorOrNotice.error("40001", "the transaction was rolled back, because its server was lost")
          .withDetail("Nothing of it was committed. Run the whole transaction again.");

  private static final ErrorOrNotice CANCELED =
      ErrorOrNotice.error("57014", "canceling statement due to user request");

  private final MessageStream stream = new MessageStream();
  private final Consumer<ByteBuf> reply;
  private final byte status;
  private boolean started;
  private boolean skipping;

  private LocalResponder(Consumer<ByteBuf> reply, byte status) {
    this.reply = reply;
    this.status = status;
  }

  /**
   * Refuses the first request in the buffer, which was cancelled before it ran. If that would have
   * begun a transaction and more is queued behind it, the transaction has failed: the rest must not
   * be committed piecemeal.
   */
  public static LocalResponder ofCancel(ClientSession session, ByteBuf buffered) {
    QueuedRequest first = new QueuedRequest(session, buffered);
    boolean failed = session.begin != null || (first.mayBeginTransaction() && first.hasFollowers());
    return answering(first, CANCELED::write, session, failed);
  }

  /**
   * Answers the first request in the buffer if the client is in a transaction that no server has,
   * and that request needs none. Otherwise it returns null.
   */
  public static @Nullable LocalResponder ofServerlessTransaction(
      ClientSession session, ByteBuf buffered) {
    if (session.begin == null) {
      return null;
    }
    QueuedRequest first = new QueuedRequest(session, buffered);
    boolean rollsBack = first.startsWith(TransactionCommand.ROLLBACK);
    boolean lost = session.hasLostTransaction && !rollsBack;
    session.hasLostTransaction = lost && !first.hasSql();
    if (lost) {
      // As in PostgreSQL, a COMMIT that fails ends the transaction.
      return answering(
          first, TRANSACTION_LOST::write, session, !first.startsWith(TransactionCommand.COMMIT));
    }
    return rollsBack && buffered.getByte(buffered.readerIndex()) == Frontend.QUERY
        ? answering(first, out -> Backend.commandComplete(out, "ROLLBACK"), session, false)
        : null;
  }

  private static LocalResponder answering(
      QueuedRequest request, Consumer<ByteBuf> reply, ClientSession session, boolean failed) {
    if (request.replacesUnnamed()) {
      session.unnamed.clear();
    }
    session.begin = failed ? ClientSession.FAILED_BEGIN : null;
    return new LocalResponder(reply, failed ? Backend.FAILED : Backend.IDLE);
  }

  /** Drops a message that needs no answer, such as late COPY data. */
  public static LocalResponder ofStray() {
    return new LocalResponder(out -> {}, Backend.IDLE);
  }

  /** Drops the rest of a message, and of a Sync group that has had its error. */
  static LocalResponder ofRest(long bytes, boolean untilSync, byte status) {
    LocalResponder rest = new LocalResponder(out -> {}, status);
    rest.stream.start(bytes, null);
    rest.started = true;
    rest.skipping = untilSync;
    return rest;
  }

  /**
   * Consumes the request as far as it has arrived, and returns {@code CONTINUE} once all of it is
   * answered.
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
      reply.accept(toClient.buffer());
      skipping = !simple;
      if (simple) {
        Backend.ready(toClient.buffer(), status);
      }
    }
  }
}
