package io.pgfleet.protocol;

import io.pgfleet.wire.ErrorOrNotice;
import java.util.function.Consumer;

/**
 * Messages of ours that must succeed before a client's request is sent. A simple query does not
 * share their fate as an extended message would, so if they fail their error stands for its own.
 */
final class RequestPrelude {
  private final ProtocolState protocol;
  private boolean failed;

  RequestPrelude(ProtocolState protocol) {
    this.protocol = protocol;
  }

  void send(boolean forQuery, Runnable messages) {
    // Before a query that would begin its own transaction, ours must have ended.
    boolean alone = forQuery && protocol.isGroupClosed();
    messages.run();
    if (alone) {
      protocol.sendSync(ReplyVisibility.NOBODY, barrier(false, outcome -> {}));
    }
  }

  /** The observer of each message. */
  ReplyObserver blamed(boolean forQuery) {
    return blamed(forQuery, outcome -> {});
  }

  /** The same, for a message whose outcome its sender must know. */
  ReplyObserver blamed(boolean forQuery, Consumer<ReplyObserver.Outcome> then) {
    return new ReplyObserver() {
      @Override
      public ErrorOrNotice explain(ErrorOrNotice error) {
        failed = forQuery;
        return error;
      }

      @Override
      public void ended(Outcome outcome) {
        then.accept(outcome);
      }
    };
  }

  /** The observer of the message for whose outcome the client's request waits. */
  ReplyObserver barrier(boolean forQuery, Consumer<ReplyObserver.Outcome> then) {
    protocol.barriers++;
    return blamed(
        forQuery,
        outcome -> {
          protocol.barriers--;
          then.accept(outcome);
        });
  }

  /** Says once that the prelude to the client's next query failed. */
  boolean forgetFailure() {
    boolean was = failed;
    failed = false;
    return was;
  }
}
