package io.pgfleet.wire;

import io.netty.buffer.ByteBuf;

/** Collects the bytes for a peer, in order, until the current socket read has been handled. */
public interface MessageSink {
  /** Returns the buffer to write our own message into. It is valid until the next call here. */
  ByteBuf buffer();

  /** Forwards a range of bytes that were read, without moving the source's indexes. */
  void forward(ByteBuf source, int index, int length);
}
