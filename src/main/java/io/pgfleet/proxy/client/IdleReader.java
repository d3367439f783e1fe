package io.pgfleet.proxy.client;

import io.netty.buffer.ByteBuf;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.pool.Lane;
import io.pgfleet.pool.Pool;
import io.pgfleet.protocol.ClientSession;
import io.pgfleet.protocol.LocalResponder;
import io.pgfleet.protocol.RelaySettings;
import io.pgfleet.protocol.RequestProgress;
import io.pgfleet.proxy.server.PoolServers;
import io.pgfleet.sql.TransactionModes.Isolation;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import org.jspecify.annotations.Nullable;

/** Reads a client that has no server, up to its next request that needs one. */
final class IdleReader {
  private final BufferedSocket socket;
  private final ClientSession session;
  private final ClientUsage usage;
  private @Nullable LocalResponder responder;

  IdleReader(BufferedSocket socket, ClientSession session, ClientUsage usage) {
    this.usage = usage;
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

  /**
   * Refuses the first request in the buffer if it is past its limit, and returns whether it did.
   */
  boolean refusesPastLimit() {
    responder =
        responder != null ? responder : LocalResponder.ofQueryLimit(session, socket.inbox());
    return isRefusing();
  }

  boolean isRefusing() {
    return responder != null;
  }

  /**
   * Handles messages that need no server, and returns CONTINUE when the next one does.
   *
   * @param mayBeLazy false if the client's transactions must have a server, whatever the pool
   *     allows
   */
  RequestProgress next(Lane lane, boolean mayBeLazy, long now) {
    ByteBuf in = socket.inbox();
    Pool pool = lane.pool();
    while (socket.isWritable() && (responder != null || in.readableBytes() >= Frames.HEADER)) {
      RelaySettings settings = PoolServers.of(pool).relaySettings(pool.settings());
      if (responder != null) {
        RequestProgress progress = responder.take(in, socket, settings.maxBytes());
        socket.flush();
        if (progress != RequestProgress.CONTINUE) {
          return progress;
        }
        responder = null;
      } else if (in.getByte(in.readerIndex()) == Frontend.TERMINATE) {
        return RequestProgress.TERMINATE;
      } else if (!Frontend.needsServer(in.getByte(in.readerIndex()))) {
        responder = LocalResponder.ofStray();
      } else {
        Frames.bodyLength(in, settings.maxBytes());
        responder = LocalResponder.ofLostTransaction(session, in);
        if (responder == null
            && !answerBlockCommand(lane, settings, mayBeLazy, now)
            && !refusesPastLimit()) {
          return RequestProgress.CONTINUE;
        }
      }
    }
    return RequestProgress.NEED_MORE_BYTES;
  }

  private boolean answerBlockCommand(
      Lane lane, RelaySettings settings, boolean mayBeLazy, long now) {
    Pool pool = lane.pool();
    Isolation serverDefault =
        mayBeLazy && PoolServers.readSettings(pool).lazy()
            ? PoolServers.of(pool).isolation.latest()
            : null;
    boolean wasOpen = session.lazy.isOpen();
    if (!session.lazy.answer(
        socket.inbox(), socket, settings, serverDefault, lane.counters(), now)) {
      return false;
    }
    usage.totals().transactions += wasOpen && !session.lazy.isOpen() ? 1 : 0;
    socket.flush();
    return true;
  }
}
