package io.pgfleet.protocol;

import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.ProtocolException;
import java.util.function.Function;

/**
 * Follows the replies to messages that the node has sent ahead of a client's request, in one write
 * with it. An error in any of them ends the connection.
 */
final class AheadReplies {
  /** Observes each message but the last. */
  final ReplyObserver step = new Step(false);

  final ReplyObserver lastStep = new Step(true);

  private final Function<ErrorOrNotice, ProtocolException> onError;
  private boolean pending;

  AheadReplies(Function<ErrorOrNotice, ProtocolException> onError) {
    this.onError = onError;
  }

  /** Records that the messages have been sent. */
  void sent() {
    pending = true;
  }

  /** Whether their outcome is still to come. */
  boolean isPending() {
    return pending;
  }

  private final class Step implements ReplyObserver {
    private final boolean last;

    Step(boolean last) {
      this.last = last;
    }

    @Override
    public ErrorOrNotice explain(ErrorOrNotice error) {
      throw onError.apply(error);
    }

    @Override
    public void ended(Outcome outcome) {
      pending &= !last;
    }
  }
}
