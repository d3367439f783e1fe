package io.pgfleet.session.internal.relay;

import io.pgfleet.wire.Report;

/**
 * Messages of ours that must succeed before a client's request is sent. A simple query does not
 * share their fate as an extended message would, so if they fail their error stands for its own.
 */
public final class RequestPrelude {
  private final ProtocolState protocol;
  private boolean failed;

  RequestPrelude(ProtocolState protocol) {
    this.protocol = protocol;
  }

  public void send(boolean forQuery, Runnable messages) {
    // Before a query that would begin its own transaction, ours must have ended.
    boolean alone = forQuery && protocol.isGroupClosed();
    messages.run();
    if (alone) {
      protocol.sendSync(Audience.NOBODY, barrier(false, () -> {}));
    }
  }

  /** The witness of each message. */
  public ReplyObserver blamed(boolean forQuery) {
    return new ReplyObserver() {
      @Override
      public Report explain(Report error) {
        failed = forQuery;
        return error;
      }
    };
  }

  /** The witness of the message for whose outcome the client's request waits. */
  public ReplyObserver barrier(boolean forQuery, Runnable succeeded) {
    protocol.barriers++;
    return new ReplyObserver() {
      @Override
      public Report explain(Report error) {
        failed = forQuery;
        return error;
      }

      @Override
      public void ended(Outcome outcome) {
        protocol.barriers--;
        if (outcome == Outcome.DONE) {
          succeeded.run();
        }
      }
    };
  }

  /** Says once that the prelude to the client's next query failed. */
  boolean forgetFailure() {
    boolean was = failed;
    failed = false;
    return was;
  }
}
