package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.wire.ErrorOrNotice;

/** Follows one request to its end, to keep our picture of the server true. */
public interface ReplyObserver {
  /** How a request ended. A simple query is done at its ReadyForQuery, with an error or without. */
  enum Outcome {
    DONE,
    FAILED,
    /** The server ignored it, after an earlier error. */
    SKIPPED
  }

  /** Whether it must see descriptions and rows, which are then gathered. */
  default boolean reads() {
    return false;
  }

  /** A reply, with its body at the index. Command tags come here even if it reads nothing. */
  default void saw(byte type, ByteBuf in, int index, int length) {}

  /** The error as the client should see it. */
  default ErrorOrNotice explain(ErrorOrNotice error) {
    return error;
  }

  default void ended(Outcome outcome) {}
}
