package io.pgfleet.proxy.client;

import io.netty.buffer.ByteBuf;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.pool.Pool;
import io.pgfleet.protocol.Pace;
import io.pgfleet.protocol.Refusal;
import io.pgfleet.protocol.Session;
import io.pgfleet.proxy.server.ServerFactory;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import org.jspecify.annotations.Nullable;

/** Reads a client that has no server, up to its next request that needs one. */
final class IdleReader {
  private final BufferedSocket socket;
  private @Nullable Refusal refusal;

  IdleReader(BufferedSocket socket) {
    this.socket = socket;
  }

  /** The first request in the buffer has been cancelled, and is to be answered here. */
  void refuseFirst(Session session) {
    refusal = Refusal.ofCancel(session, socket.inbox());
  }

  boolean isRefusing() {
    return refusal != null;
  }

  /** {@code GO} says that the next message needs a server. */
  Pace next(Pool pool) {
    ByteBuf in = socket.inbox();
    while (socket.isWritable() && (refusal != null || in.readableBytes() >= Frames.HEADER)) {
      long mostBytes = ServerFactory.of(pool).terms(pool.rules()).mostBytes();
      if (refusal != null) {
        Pace pace = refusal.take(in, socket, mostBytes);
        socket.flush();
        if (pace != Pace.GO) {
          return pace;
        }
        refusal = null;
      } else if (in.getByte(in.readerIndex()) == Frontend.TERMINATE) {
        return Pace.LEAVING;
      } else if (Frontend.needsServer(in.getByte(in.readerIndex()))) {
        Frames.bodyLength(in, mostBytes);
        return Pace.GO;
      } else {
        refusal = Refusal.ofStray();
      }
    }
    return Pace.HUNGRY;
  }
}
