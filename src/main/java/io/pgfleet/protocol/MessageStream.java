package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.wire.MessageSink;
import org.jspecify.annotations.Nullable;

/** Streams the rest of one message from a buffer to a sink, or to nowhere. */
final class MessageStream {
  private long left;
  private @Nullable MessageSink to;

  void start(long bytes, @Nullable MessageSink sink) {
    left = bytes;
    to = sink;
  }

  /** Moves the bytes that have arrived, and returns whether the message is complete. */
  boolean run(ByteBuf in) {
    int count = (int) Math.min(left, in.readableBytes());
    if (count > 0) {
      if (to != null) {
        to.forward(in, in.readerIndex(), count);
      }
      in.skipBytes(count);
      left -= count;
    }
    if (left == 0) {
      to = null;
    }
    return left == 0;
  }

  /** Drops the rest of the message instead of passing it on. */
  void discard() {
    to = null;
  }

  long remaining() {
    return left;
  }

  boolean isIdle() {
    return left == 0;
  }
}
