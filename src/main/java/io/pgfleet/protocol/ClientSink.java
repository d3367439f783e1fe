package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.wire.MessageSink;
import org.jspecify.annotations.Nullable;

/** The client to which the ledger sends a reply. Replies to a client that has left are dropped. */
final class ClientSink implements MessageSink {
  private @Nullable MessageSink socket;

  /** Sets where the client's replies are written. Null drops them, for a client that has left. */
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
