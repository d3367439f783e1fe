package io.pgfleet.wire;

import io.netty.buffer.ByteBuf;

/** Where bytes for a peer collect, in order, until the end of the current read. */
public interface MessageSink {
  /** The buffer for a message of our own; valid until the next call on this sink. */
  ByteBuf buffer();

  /** Passes on a stretch of what was read, without moving the source's indexes. */
  void forward(ByteBuf source, int index, int length);
}
