package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.pgfleet.sql.BlockCommand;
import io.pgfleet.stats.Shape;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import org.jspecify.annotations.Nullable;

/**
 * A copy of the messages with which the linked client began its transaction, so that they can go to
 * another server. The copy is given up when the client gets the first reply to a statement other
 * than BEGIN.
 */
final class RequestCopy {
  /** What the reader of replies does with the next message. */
  enum Step {
    READ,
    WAIT,
    /** The replies before the server's error have been dropped, so another message is next. */
    LOOK_AGAIN
  }

  private static final int MAX_BYTES = 64 << 10;
  private static final int REUSED_BYTES = 4096;
  private static final String READ_ONLY_SETTING = "default_transaction_read_only";

  private final ProtocolState protocol;
  private final ByteBuf copy = Unpooled.buffer(256);
  private final ServerMessage ahead = new ServerMessage();
  private boolean usable;

  /** How many of the copied messages have been answered in full, and so are not sent again. */
  private int answered;

  /** Whether the client has a part of the reply to one message. */
  private boolean halfAnswered;

  /** Whether BEGIN has been bound and not yet executed. No other server has its portal. */
  private boolean bound;

  /** The transaction, once the client has been told that it has begun. */
  private @Nullable ServerlessTransaction begun;

  private boolean demoted;

  RequestCopy(ProtocolState protocol) {
    this.protocol = protocol;
  }

  void restart() {
    copy.clear().capacity(Math.min(copy.capacity(), REUSED_BYTES));
    usable = protocol.requests().atBoundary();
    answered = 0;
    halfAnswered = false;
    bound = false;
    begun = protocol.session().serverless;
  }

  /** Copies bytes that have been taken from the client. */
  void add(ByteBuf in, int index, int length) {
    usable &= copy.writerIndex() + length <= MAX_BYTES;
    if (usable && length > 0) {
      copy.writeBytes(in, index, length);
    }
  }

  boolean isEmpty() {
    return !copy.isReadable();
  }

  /**
   * Looks at a reply before it is read. A server that fails sends the replies that it has buffered
   * just ahead of its error, and the request can run again only if the client never gets those.
   */
  Step before(ServerMessage message, ByteBuf in) {
    if (!usable || isHarmless(message.type())) {
      return Step.READ;
    }
    int at = in.readerIndex();
    boolean repeatable = protocol.transaction().isRepeatable();
    while ((repeatable || protocol.settings().needsWritable())
        && ahead.find(in, at, protocol.settings().maxBytes())
        && ahead.type() != Backend.READY
        && (repeatable || ahead.type() != Backend.COMMAND_COMPLETE)) {
      if (!ahead.hasArrived()) {
        if (ahead.type() == Backend.ERROR && ahead.mustBeGathered(null)) {
          return Step.WAIT;
        }
        break;
      }
      ErrorOrNotice error = ahead.error();
      if ((repeatable && ahead.isCrashNotice()) || (error != null && error.isOfServerGoing())) {
        return repeatable ? dropUpTo(at, in) : giveUp();
      } else if (error != null) {
        return mayBeDemotion(error) ? checkDemotion(at, in) : giveUp();
      }
      at += (int) ahead.size();
    }
    return giveUp();
  }

  private Step giveUp() {
    usable = false;
    return Step.READ;
  }

  private static Step dropUpTo(int index, ByteBuf in) {
    boolean drops = index > in.readerIndex();
    in.readerIndex(index);
    return drops ? Step.LOOK_AGAIN : Step.READ;
  }

  /** Whether the client may get this reply and the copy stay usable. If so, it is counted. */
  private boolean isHarmless(byte reply) {
    Ledger ledger = protocol.ledger();
    if (ledger.isEmpty()
        || ledger.visibility() == ReplyVisibility.NOBODY
        || reply == Backend.NOTICE
        || reply == Backend.PARAMETER_STATUS
        || reply == Backend.NOTIFICATION) {
      return true;
    } else if (reply == Backend.ERROR || ledger.visibility() == ReplyVisibility.ERRORS) {
      return reply != Backend.ERROR;
    }
    byte request = ledger.type();
    Shape shape = ledger.shape();
    boolean runs =
        request == Frontend.QUERY
            || request == Frontend.BIND
            || request == Frontend.EXECUTE
            || request == Frontend.FUNCTION_CALL;
    if (runs && reply != Backend.READY) {
      BlockCommand command = shape == null ? null : ShapeAnalysis.of(shape).block;
      if (begun != null || command == null || !command.verb().begins()) {
        return false;
      }
      bound = reply == Backend.BIND_COMPLETE;
      begun = bound ? null : ServerlessTransaction.begun(command.modes());
    }
    halfAnswered =
        reply == Backend.PARAMETER_DESCRIPTION
            || (request == Frontend.QUERY && reply != Backend.READY);
    answered += halfAnswered ? 0 : 1;
    return true;
  }

  /** Whether the error refuses a write that the client had no reason to think forbidden. */
  private boolean mayBeDemotion(ErrorOrNotice error) {
    ClientSession session = protocol.session();
    return error.code().equals(ErrorOrNotice.READ_ONLY)
        && protocol.settings().needsWritable()
        && protocol.transaction().failsAsAWhole()
        && protocol.isGroupClosed()
        && protocol.ledger().readiesOwed() == 1
        && !halfAnswered
        && !bound
        && session.canChangeServer()
        && !"on".equals(session.settings.committed().get(READ_ONLY_SETTING));
  }

  /** The server reports that it has become read-only between its error and its ReadyForQuery. */
  private Step checkDemotion(int errorAt, ByteBuf in) {
    String readOnly = protocol.parameters().reported().get(READ_ONLY_SETTING);
    for (int at = errorAt;
        ahead.find(in, at, protocol.settings().maxBytes()) && ahead.hasArrived();
        at += (int) ahead.size()) {
      if (ahead.type() == Backend.READY) {
        demoted = "on".equals(readOnly);
        return demoted ? dropUpTo(errorAt, in) : giveUp();
      } else if (ahead.type() == Backend.PARAMETER_STATUS) {
        ByteBuf body = ahead.body();
        readOnly = Frames.readRaw(body).equals(READ_ONLY_SETTING) ? Frames.readRaw(body) : readOnly;
      }
    }
    // A server that dies here never sends the rest, and its end of stream decides.
    return Step.WAIT;
  }

  /** Whether the server has refused the request because it no longer takes writes. */
  boolean isDemoted() {
    return demoted;
  }

  @Nullable ServerlessTransaction begun() {
    return begun;
  }

  /** Returns the messages that have no reply, or null if they cannot go to another server. */
  byte @Nullable [] unanswered() {
    if (!usable || halfAnswered || bound) {
      return null;
    }
    int at = 0;
    for (int left = answered; left > 0; at += 1 + copy.getInt(at + 1)) {
      if (at + Frames.HEADER > copy.writerIndex()) {
        return null;
      }
      left -= Frontend.needsServer(copy.getByte(at)) ? 1 : 0;
    }
    return at > copy.writerIndex() ? null : ByteBufUtil.getBytes(copy, at, copy.writerIndex() - at);
  }
}
