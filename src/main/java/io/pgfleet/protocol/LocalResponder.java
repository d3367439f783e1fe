package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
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
      ErrorOrNotice.error(ErrorOrNotice.QUERY_CANCELED, "canceling statement due to user request");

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
    return failingTransaction(new QueuedRequest(session, buffered), CANCELED, session);
  }

  /**
   * Refuses the first request in the buffer if its first statement is past its limit, and otherwise
   * returns null.
   */
  public static @Nullable LocalResponder ofQueryLimit(ClientSession session, ByteBuf buffered) {
    if (!session.permits.hasLimits()
        || (session.serverless != null && !session.serverless.isHealthy())) {
      return null;
    }
    QueuedRequest first = new QueuedRequest(session, buffered);
    byte[] sql = first.firstSql();
    if (sql == null || sql.length > RequestReader.MAX_SCANNED) {
      return null;
    }
    session.shapes().scan(Unpooled.wrappedBuffer(sql), 0, sql.length, session.parameters(), true);
    ErrorOrNotice refusal = session.permits.admit(session.shapes().last());
    return refusal == null ? null : failingTransaction(first, refusal, session);
  }

  private static LocalResponder failingTransaction(
      QueuedRequest first, ErrorOrNotice error, ClientSession session) {
    ServerlessTransaction open = session.serverless;
    boolean failed = open != null || (first.mayBeginTransaction() && first.hasFollowers());
    session.serverless =
        open != null ? open.afterError() : failed ? ServerlessTransaction.FAILED : null;
    return failing(first, error, session);
  }

  /**
   * Refuses the first request in the buffer if the client has yet to hear that its transaction was
   * lost. Otherwise it returns null, and also for a ROLLBACK, which needs no error.
   */
  public static @Nullable LocalResponder ofLostTransaction(
      ClientSession session, ByteBuf buffered) {
    if (!ServerlessTransaction.LOST.equals(session.serverless)) {
      return null;
    }
    QueuedRequest first = new QueuedRequest(session, buffered);
    if (first.startsWith(TransactionCommand.ROLLBACK)) {
      return null;
    } else if (first.hasSql()) {
      // As in PostgreSQL, a COMMIT that fails ends the transaction.
      session.serverless =
          first.startsWith(TransactionCommand.COMMIT) ? null : ServerlessTransaction.FAILED;
    }
    return failing(first, TRANSACTION_LOST, session);
  }

  private static LocalResponder failing(
      QueuedRequest request, ErrorOrNotice error, ClientSession session) {
    if (request.replacesUnnamed()) {
      session.unnamed.clear();
    }
    return new LocalResponder(
        error::write, session.serverless == null ? Backend.IDLE : Backend.FAILED);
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
