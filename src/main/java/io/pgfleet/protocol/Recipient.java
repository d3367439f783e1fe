package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.wire.Outbox;
import org.jspecify.annotations.Nullable;

/** A client, as the ledger names it. Once it has left, what is sent to it goes nowhere. */
final class Recipient implements Outbox {
  private @Nullable Outbox socket;

  /** Null for a client that has left. */
  void reachBy(@Nullable Outbox outbox) {
    socket = outbox;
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
