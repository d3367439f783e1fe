package io.pgfleet.proxy.server;

import io.netty.buffer.ByteBuf;
import io.pgfleet.pool.CloseCause;

/** Whoever has a server connection for longer than one query of ours. */
public interface ServerHolder {
  /**
   * The connection is closing.
   *
   * @param untouched whether none of the holder's work reached it, so that another could do instead
   */
  void serverLost(CloseCause why, boolean untouched);

  /** Takes what the server has sent, after {@link ServerConnection#beginRelay}. */
  default void fromServer(ByteBuf in) {
    throw new IllegalStateException("this holder relays nothing");
  }

  /** Says that the server can be written to again, or that a cancel request has arrived. */
  default void resumeClient() {}

  /** How long its client's transaction has run. Another thread may be a moment behind. */
  default long transactionNanos(long now) {
    return 0;
  }

  /** The id of its client's connection; 0 if it has none. */
  default long clientId() {
    return 0;
  }
}
