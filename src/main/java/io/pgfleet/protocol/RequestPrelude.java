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

  /** The requests in flight whose outcome decides how the client's next ones must be translated. */
  private int barriers;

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

  /** Returns an observer that counts its message's failure as that of the client's request. */
  ReplyObserver failsRequest(boolean forQuery) {
    return failsRequest(forQuery, outcome -> {});
  }

  /** Returns such an observer that also passes the outcome on to the message's sender. */
  ReplyObserver failsRequest(boolean forQuery, Consumer<ReplyObserver.Outcome> then) {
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

  /** Returns the observer for a message whose outcome the client's request must wait for. */
  ReplyObserver barrier(boolean forQuery, Consumer<ReplyObserver.Outcome> then) {
    addBarrier();
    return failsRequest(
        forQuery,
        outcome -> {
          removeBarrier();
          then.accept(outcome);
        });
  }

  /** Returns and forgets whether the messages ahead of the client's next query failed. */
  boolean forgetFailure() {
    boolean was = failed;
    failed = false;
    return was;
  }

  void addBarrier() {
    barriers++;
  }

  void removeBarrier() {
    barriers--;
  }

  boolean hasBarrier() {
    return barriers > 0;
  }
}
