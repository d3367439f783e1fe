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

  /** Moves what has arrived, and says whether the message is through. */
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

  /** The rest of the message goes nowhere. */
  void discard() {
    to = null;
  }

  boolean isIdle() {
    return left == 0;
  }
}
