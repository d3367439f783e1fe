package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.ProtocolException;
import org.jspecify.annotations.Nullable;

/**
 * The server's next message, as it lies in the input buffer. {@link ReplyReader} and {@link
 * ReadPipeline} each use one object for all of their messages.
 */
final class ServerMessage {
  /** The longest message that is gathered to be understood. A longer error is passed on unread. */
  private static final int MAX_GATHERED = 1 << 20;

  private static final int MAX_CRASH_NOTICE = 1024;

  private ByteBuf in = Unpooled.EMPTY_BUFFER;
  private byte type;
  private int body;
  private int length;

  /** Moves to the message at an index, and returns false if its header has not arrived. */
  boolean find(ByteBuf buffer, int at, long maxBytes) {
    if (buffer.writerIndex() - at < Frames.HEADER) {
      return false;
    }
    in = buffer;
    type = buffer.getByte(at);
    body = at + Frames.HEADER;
    length = Frames.bodyLength(buffer, at, maxBytes);
    return true;
  }

  byte type() {
    return type;
  }

  /** Returns the size of the message with its header. */
  long size() {
    return (long) Frames.HEADER + length;
  }

  boolean hasArrived() {
    return in.writerIndex() - body >= length;
  }

  /** Whether the node reads the message's body, and so must wait for all of it. */
  boolean mustBeGathered(@Nullable ReplyObserver observer) {
    boolean needed =
        switch (type) {
          case Backend.READY,
              Backend.COMMAND_COMPLETE,
              Backend.PARAMETER_STATUS,
              Backend.NOTIFICATION ->
              true;
          case Backend.ERROR -> length <= MAX_GATHERED;
          case Backend.NOTICE -> length <= MAX_CRASH_NOTICE;
          case Backend.DATA_ROW, Backend.ROW_DESCRIPTION, Backend.PARAMETER_DESCRIPTION ->
              observer != null && observer.reads();
          default -> false;
        };
    if (needed && length > MAX_GATHERED) {
      throw new ProtocolException(
          "the server sent a message of type " + (char) type + " longer than 1 MiB");
    }
    return needed;
  }

  ByteBuf body() {
    return in.slice(body, length);
  }

  void showTo(ReplyObserver observer) {
    observer.saw(type, in, body, length);
  }

  /** Returns the error, or null for any other message and for an error that is too long to read. */
  @Nullable ErrorOrNotice error() {
    return type == Backend.ERROR && length <= MAX_GATHERED ? ErrorOrNotice.read(body()) : null;
  }

  /** Whether this is the warning that a backend sends when its server crashes or stops at once. */
  boolean isCrashNotice() {
    return type == Backend.NOTICE
        && length <= MAX_CRASH_NOTICE
        && ErrorOrNotice.read(body()).routine().equals("quickdie");
  }

  /** Returns the transaction status of a ReadyForQuery. */
  byte status() {
    expect(length == 1);
    return in.getByte(body);
  }

  /** Whether the tag of a CommandComplete begins with this text. */
  boolean hasTag(String tag) {
    for (int i = 0; i < tag.length(); i++) {
      if (i >= length || in.getByte(body + i) != tag.charAt(i)) {
        return false;
      }
    }
    return true;
  }

  void expect(boolean owed) {
    if (!owed) {
      throw new ProtocolException(
          "the server sent a message that it did not owe, of type " + (type & 0xFF));
    }
  }
}
