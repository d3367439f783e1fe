package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.wire.MessageSink;
import org.jspecify.annotations.Nullable;

/** A client, as the ledger names it. Once it has left, what is sent to it goes nowhere. */
final class ClientSink implements MessageSink {
  private @Nullable MessageSink socket;

  /** Null for a client that has left. */
  void reachBy(@Nullable MessageSink sink) {
    socket = sink;
  }

  @Override
  public ByteBuf buffer() {
    return socket == null ? Unpooled.buffer() : socket.buffer();
  }

  @Override
  public void forward(ByteBuf source, int index, int length) {
    if (socket != null) {
      socket.forward(source, index, length);
    }
  }
}
