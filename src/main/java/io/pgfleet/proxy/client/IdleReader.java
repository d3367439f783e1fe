package io.pgfleet.proxy.client;

import io.netty.buffer.ByteBuf;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.pool.Pool;
import io.pgfleet.protocol.ClientSession;
import io.pgfleet.protocol.LocalResponder;
import io.pgfleet.protocol.RequestProgress;
import io.pgfleet.proxy.server.PoolServers;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import org.jspecify.annotations.Nullable;

/** Reads a client that has no server, up to its next request that needs one. */
final class IdleReader {
  private final BufferedSocket socket;
  private final ClientSession session;
  private @Nullable LocalResponder responder;

  IdleReader(BufferedSocket socket, ClientSession session) {
    this.session = session;
    this.socket = socket;
  }

  /** Answers the first request in the buffer with a cancel error, without a server. */
  void refuseFirst() {
    responder = LocalResponder.ofCancel(session, socket.inbox());
  }

  void answerWith(LocalResponder next) {
    responder = next;
  }

  boolean isRefusing() {
    return responder != null;
  }

  /** Handles messages that need no server, and returns CONTINUE when the next one does. */
  RequestProgress next(Pool pool) {
    ByteBuf in = socket.inbox();
    while (socket.isWritable() && (responder != null || in.readableBytes() >= Frames.HEADER)) {
      long maxBytes = PoolServers.of(pool).relaySettings(pool.settings()).maxBytes();
      if (responder != null) {
        RequestProgress progress = responder.take(in, socket, maxBytes);
        socket.flush();
        if (progress != RequestProgress.CONTINUE) {
          return progress;
        }
        responder = null;
      } else if (in.getByte(in.readerIndex()) == Frontend.TERMINATE) {
        return RequestProgress.TERMINATE;
      } else if (Frontend.needsServer(in.getByte(in.readerIndex()))) {
        Frames.bodyLength(in, maxBytes);
        responder = LocalResponder.ofServerlessTransaction(session, in);
        if (responder == null) {
          return RequestProgress.CONTINUE;
        }
      } else {
        responder = LocalResponder.ofStray();
      }
    }
    return RequestProgress.NEED_MORE_BYTES;
  }
}
