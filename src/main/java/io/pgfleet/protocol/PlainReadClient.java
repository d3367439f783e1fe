package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.wire.MessageSink;

/** The client of a plain read, as a {@link ReadPipeline} sees it. */
public interface PlainReadClient {
  PlainRead read();

  /** Returns the client's input buffer, positioned at the start of the read. */
  ByteBuf request();

  MessageSink sink();
}
