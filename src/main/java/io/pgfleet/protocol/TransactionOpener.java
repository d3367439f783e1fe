package io.pgfleet.protocol;

import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.ProtocolException;

/**
 * Begins a client's {@link ServerlessTransaction} on the server connection that it has been given.
 * No request of the client's may run unless that succeeds, because it would commit alone.
 */
final class TransactionOpener {
  private final ProtocolState protocol;
  private final AheadReplies ahead = new AheadReplies(this::failure);

  private boolean interrupted;

  TransactionOpener(ProtocolState protocol) {
    this.protocol = protocol;
  }

  void open(ServerlessTransaction transaction) {
    // An earlier ReadyForQuery would report the status from before our BEGIN.
    if (transaction.isHealthy() && !protocol.ledger().expectsReady()) {
      sendAhead(transaction);
    } else {
      sendAndWait(transaction);
    }
  }

  /**
   * Sends extended messages with no Sync, in one write with the client's first request. If one of
   * them fails, the server skips that request.
   */
  private void sendAhead(ServerlessTransaction transaction) {
    protocol.sendUnnamed(transaction.modes().begin(), null, ahead.step);
    if (transaction.stage() == ServerlessTransaction.Stage.HAS_READ) {
      // Parsing a SELECT is enough to take the snapshot.
      Frontend.parse(protocol.toServer().buffer(), "", ServerlessTransaction.FIRST_READ);
      protocol.sent(Frontend.PARSE, ReplyVisibility.NOBODY, ahead.step);
    }
    Frontend.closePortal(protocol.toServer().buffer(), "");
    protocol.sent(Frontend.CLOSE, ReplyVisibility.NOBODY, ahead.lastStep);
    protocol.endOwnMessages();
    protocol.setStatus(Backend.IN_TRANSACTION);
    ahead.sent();
  }

  private void sendAndWait(ServerlessTransaction transaction) {
    protocol.prelude().addBarrier();
    protocol.sendQuery(
        transaction.sql(),
        ReplyObserver.onEnd(
            outcome -> {
              protocol.prelude().removeBarrier();
              if (outcome == ReplyObserver.Outcome.DONE && protocol.status() == Backend.IDLE) {
                throw new ProtocolException("the server refused to begin the client's transaction");
              }
            }));
  }

  /** Whether the outcome of a BEGIN that was sent ahead is still to come. */
  boolean isPending() {
    return ahead.isPending();
  }

  /** Whether the client's first request is behind such a BEGIN, so that its second must wait. */
  boolean holdsRequests() {
    return ahead.isPending() && protocol.isGroupClosed() && protocol.transaction().isBusy();
  }

  /** Whether a cancel or a timeout has stopped that BEGIN, so that the request has not run. */
  boolean wasInterrupted() {
    return interrupted;
  }

  private ProtocolException failure(ErrorOrNotice error) {
    interrupted =
        error.code().equals(ErrorOrNotice.QUERY_CANCELED)
            && protocol.requestCopy().unanswered() != null;
    return new ProtocolException("cannot begin the client's transaction: " + error.message());
  }
}
