package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.wire.ErrorOrNotice;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;

/** Follows the replies to one request, to keep the node's record of the server correct. */
public interface ReplyObserver {
  /** How a request ended. A simple query is done at its ReadyForQuery, with an error or without. */
  enum Outcome {
    DONE,
    FAILED,
    /** The server ignored the request, because of an earlier error in its Sync group. */
    SKIPPED
  }

  /** Whether the observer needs descriptions and rows, which the node must then buffer whole. */
  default boolean reads() {
    return false;
  }

  /**
   * Takes a reply, whose body is at the index. Command tags arrive here even if {@link #reads} is
   * false.
   */
  default void saw(byte type, ByteBuf in, int index, int length) {}

  /** Returns the error as the client should see it. */
  default ErrorOrNotice explain(ErrorOrNotice error) {
    return error;
  }

  default void ended(Outcome outcome) {}

  static ReplyObserver onEnd(Consumer<Outcome> action) {
    return new ReplyObserver() {
      @Override
      public void ended(Outcome outcome) {
        action.accept(outcome);
      }
    };
  }

  static ReplyObserver onError(UnaryOperator<ErrorOrNotice> explanation) {
    return new ReplyObserver() {
      @Override
      public ErrorOrNotice explain(ErrorOrNotice error) {
        return explanation.apply(error);
      }
    };
  }
}
