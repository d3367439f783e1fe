package io.pgfleet.session;

import io.pgfleet.wire.Report;

/**
 * Messages of ours that must succeed before a client's request is sent. A simple query does not
 * share their fate as an extended message would, so if they fail their error stands for its own.
 */
final class Prelude {
  private final Conversation talk;
  private boolean failed;

  Prelude(Conversation talk) {
    this.talk = talk;
  }

  void send(boolean forQuery, Runnable messages) {
    // Before a query that would begin its own transaction, ours must have ended.
    boolean alone = forQuery && !talk.open;
    messages.run();
    if (alone) {
      talk.sendSync(Audience.NOBODY, barrier(false, () -> {}));
    }
  }

  /** The witness of each message. */
  Witness blamed(boolean forQuery) {
    return new Witness() {
      @Override
      public Report explain(Report error) {
        failed = forQuery;
        return error;
      }
    };
  }

  /** The witness of the message for whose outcome the client's request waits. */
  Witness barrier(boolean forQuery, Runnable succeeded) {
    talk.barriers++;
    return new Witness() {
      @Override
      public Report explain(Report error) {
        failed = forQuery;
        return error;
      }

      @Override
      public void ended(Outcome outcome) {
        talk.barriers--;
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
