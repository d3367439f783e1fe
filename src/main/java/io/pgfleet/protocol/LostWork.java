package io.pgfleet.protocol;

import io.pgfleet.sql.SessionStateKind;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.MessageSink;
import java.util.Collections;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What a client was doing when its server connection was lost, and the ways to let it go on. */
public final class LostWork {
  /** How far the client's work had got. */
  public enum Kind {
    /** The client was between transactions. */
    NONE,
    /** Nothing can have committed, and the client has seen no result. */
    REPEATABLE,
    UNCOMMITTED,
    /** An unanswered request may have committed. */
    IN_DOUBT
  }

  /** This state outlives a rollback, so the client may still count on it. */
  private static final Set<SessionStateKind> NOT_ROLLED_BACK =
      Set.of(
          SessionStateKind.ADVISORY_LOCK, SessionStateKind.RANDOM_SEED, SessionStateKind.LIBRARY);

  private final ClientSession session;
  private Kind kind = Kind.REPEATABLE;
  private boolean keepsSession = true;
  private boolean hasStatement;
  private boolean busy;
  private byte[] request = {};
  private @Nullable ServerlessTransaction begun;

  /** The ReadyForQuery messages that the client is owed, and the status of the last. */
  private int readies;

  private byte status = Backend.IDLE;

  /** Whether the client has yet to send the Sync of a group that it has begun. */
  private boolean groupIsOpen;

  /** What the client has yet to send of its present message. */
  private long restOfMessage;

  /** Describes a client whose server connection was lost before any of its messages went there. */
  public LostWork(ClientSession session) {
    this.session = session;
    begun = session.serverless;
  }

  /** Describes the linked client, and undoes in its session what the server has rolled back. */
  LostWork(ProtocolState protocol, long now) {
    session = protocol.session();
    TransactionTracker transaction = protocol.transaction();
    RequestCopy copy = protocol.requestCopy();
    byte[] unanswered = copy.unanswered();
    boolean neverRan = copy.isDemoted() || protocol.hasFailedAhead();
    busy = transaction.isBusy();
    begun = copy.begun();
    hasStatement = transaction.hasStatement() && !neverRan;
    if (unanswered != null && (neverRan || transaction.isRepeatable()) && (busy || begun != null)) {
      request = unanswered;
    } else if (busy) {
      kind = transaction.mayHaveCommitted() && !neverRan ? Kind.IN_DOUBT : Kind.UNCOMMITTED;
    } else {
      kind = protocol.status() == Backend.IDLE ? Kind.NONE : Kind.UNCOMMITTED;
    }
    keepsSession = kind != Kind.IN_DOUBT && isSessionKnown(protocol);
    if (keepsSession) {
      noteRepliesOwed(protocol);
    }
    if (kind != Kind.NONE && protocol.replies().atBoundary()) {
      session.settings.rollBack(session.recipient);
    }
    if (!protocol.ledger().isEmpty()) {
      protocol.queryTracker().cutShort(now);
    }
    protocol.voidRequests();
  }

  /** Whether the node has all of the client's session, and so can give it to another server. */
  private boolean isSessionKnown(ProtocolState protocol) {
    if (!session.canChangeServer()
        || protocol.unnamed().isPinned()
        || protocol.replies().isProbing()
        || !protocol.replies().atBoundary()) {
      return false;
    }
    Set<SessionStateKind> suspects = protocol.possibleChanges().suspects;
    if (kind == Kind.REPEATABLE || !protocol.transaction().mayHaveCommitted()) {
      return kind == Kind.REPEATABLE || Collections.disjoint(suspects, NOT_ROLLED_BACK);
    }
    protocol.userCode().judgeDeferred(null);
    return suspects.isEmpty()
        && !protocol.possibleChanges().wasAskedAbout
        && (kind == Kind.NONE || !session.settings.hasUncommittedChanges());
  }

  private void noteRepliesOwed(ProtocolState protocol) {
    Ledger ledger = protocol.ledger();
    if (protocol.replies().isCopyingIn()) {
      ledger.strikeSyncsOfCopy();
    }
    readies = ledger.readiesOwed();
    groupIsOpen = busy && !ledger.endsInClientReady();
    restOfMessage = protocol.requests().restOfMessage();
    boolean inBlock =
        busy ? protocol.transaction().endsInBlock() : protocol.status() != Backend.IDLE;
    status = inBlock ? Backend.FAILED : Backend.IDLE;
  }

  public Kind kind() {
    return kind;
  }

  /** Whether the client can go on without its server connection. */
  public boolean keepsSession() {
    return keepsSession;
  }

  /** Whether the server may have been running a statement of the client's other than BEGIN. */
  public boolean hasStatement() {
    return hasStatement;
  }

  /** Returns the messages to read again, behind a BEGIN if the client has been told of one. */
  public byte[] repeat() {
    session.serverless = begun;
    return request;
  }

  /**
   * Fails the client's transaction, if it has one. A running request gets the error now, and
   * otherwise the next request does. The returned responder takes what remains of the request.
   */
  public LocalResponder fail(MessageSink client) {
    ServerlessTransaction failed = busy ? ServerlessTransaction.FAILED : ServerlessTransaction.LOST;
    session.serverless = status == Backend.FAILED ? failed : null;
    for (int i = 1; i <= readies; i++) {
      LocalResponder.TRANSACTION_LOST.write(client.buffer());
      Backend.ready(client.buffer(), status);
    }
    if (groupIsOpen) {
      LocalResponder.TRANSACTION_LOST.write(client.buffer());
    }
    return LocalResponder.ofRest(restOfMessage, groupIsOpen, status);
  }
}
