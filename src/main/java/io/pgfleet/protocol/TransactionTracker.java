package io.pgfleet.protocol;

import io.pgfleet.catalog.Reach;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.SqlNames;
import io.pgfleet.sql.TransactionCommand;
import io.pgfleet.stats.Shape;
import io.pgfleet.wire.Frontend;
import org.jspecify.annotations.Nullable;

/**
 * Knows whether the linked client's work may have committed, in case its server is lost. It starts
 * afresh whenever the client is between transactions and its session is known. When in doubt, it
 * says that the work may have committed.
 */
final class TransactionTracker {
  /** Whether the client's next statement would run in a transaction block. */
  private enum Block {
    NONE,
    /**
     * The present Sync group has a BEGIN. If that fails, the server skips the rest of the group.
     */
    BEGUN_IN_GROUP,
    /** An earlier, unanswered request has a BEGIN. If that fails, later requests commit alone. */
    BEGIN_UNANSWERED,
    OPEN,
    ROLLED_BACK
  }

  /** How the work may have committed. It only moves down this list, but for the second value. */
  private enum Commit {
    NONE,
    UNLESS_BEGIN_WORKED,
    /** A statement runs outside a block, and so commits at the end of its request. */
    AT_END_OF_REQUEST,
    ANYWHERE
  }

  private final ProtocolState protocol;
  private Block block = Block.NONE;
  private Commit commit = Commit.NONE;
  private boolean busy;
  private boolean hasStatement;
  private boolean reachesUserCode;

  /** What the message that is being read would run. */
  private TransactionCommand next = TransactionCommand.MAY_COMMIT;

  /** The shape of the last Bind if that was of a BEGIN, which counts only once it is executed. */
  private @Nullable Shape boundBegin;

  TransactionTracker(ProtocolState protocol) {
    this.protocol = protocol;
  }

  void restart() {
    block = protocol.session().serverless == null ? Block.NONE : Block.OPEN;
    commit = Commit.NONE;
    busy = false;
    hasStatement = false;
    reachesUserCode = false;
    boundBegin = null;
  }

  /** Runs before each of the client's messages. One that is not examined may do anything. */
  void request() {
    next = TransactionCommand.MAY_COMMIT;
  }

  /** Notes the statement of the present Query or Bind. */
  void examine(SqlFindings findings, @Nullable Shape shape) {
    if (ShapeScanner.isEmptyQuery(findings)) {
      next = TransactionCommand.EMPTY;
    } else if (shape != null) {
      next = ShapeAnalysis.of(shape).command;
      noteUserCode(shape);
    }
  }

  /** Notes a statement that the present one runs with EXECUTE. Parse can name even a COMMIT. */
  void examineExecuted(ClientStatement statement, Shape shape) {
    if (ShapeAnalysis.of(shape).command != TransactionCommand.ORDINARY
        || !statement.findings.commands().isEmpty()) {
      next = TransactionCommand.MAY_COMMIT;
    }
    noteUserCode(shape);
  }

  private void noteUserCode(Shape shape) {
    if (!reachesUserCode) {
      ShapeAnalysis analysis = ShapeAnalysis.of(shape);
      Reach reach = analysis.reachIn(protocol.catalog().latest());
      reachesUserCode =
          reach.userCode() || reach.hasUnknownName() || analysis.names.has(SqlNames.Trait.BLOCK);
    }
  }

  /** Notes one of the client's messages as it goes to the server. */
  void sent(byte type, @Nullable Shape shape) {
    busy = true;
    if (type == Frontend.QUERY || type == Frontend.BIND || type == Frontend.FUNCTION_CALL) {
      statement();
      boundBegin = next.begins() ? shape : null;
    }
    if ((type == Frontend.QUERY || type == Frontend.EXECUTE)
        && block == Block.NONE
        && shape != null
        && shape.equals(boundBegin)) {
      block = Block.BEGUN_IN_GROUP;
    }
    if (block == Block.BEGUN_IN_GROUP && Frontend.isAnsweredByReady(type)) {
      block = Block.BEGIN_UNANSWERED;
    }
  }

  private void statement() {
    if (next == TransactionCommand.EMPTY || next == TransactionCommand.BEGIN) {
      return;
    }
    hasStatement = true;
    if (next == TransactionCommand.ROLLBACK) {
      block = Block.ROLLED_BACK;
    } else if (next.mayEnd() || block == Block.ROLLED_BACK) {
      mayCommit(Commit.ANYWHERE);
    } else if (block == Block.BEGIN_UNANSWERED) {
      mayCommit(Commit.UNLESS_BEGIN_WORKED);
    } else if (block == Block.NONE && !next.begins()) {
      mayCommit(next == TransactionCommand.ROUTINE ? Commit.ANYWHERE : Commit.AT_END_OF_REQUEST);
    }
  }

  private void mayCommit(Commit how) {
    commit = how.compareTo(commit) > 0 ? how : commit;
  }

  /** Notes a ReadyForQuery of the client's, which has left the ledger. */
  void ready(boolean idle) {
    busy = protocol.ledger().hasClientRequests();
    if (idle) {
      block = Block.NONE;
      mayCommit(Commit.ANYWHERE);
    } else if (block != Block.ROLLED_BACK) {
      block = Block.OPEN;
      commit = commit == Commit.UNLESS_BEGIN_WORKED ? Commit.NONE : commit;
    }
  }

  /** Whether the client has sent a message since the last request that got its ReadyForQuery. */
  boolean isBusy() {
    return busy;
  }

  boolean mayHaveCommitted() {
    return commit != Commit.NONE;
  }

  /** Whether an error in the one request that is under way proves that nothing has committed. */
  boolean failsAsAWhole() {
    return commit == Commit.NONE || commit == Commit.AT_END_OF_REQUEST;
  }

  /** Whether the work could run again with no effect that a rollback fails to undo. */
  boolean isRepeatable() {
    return commit == Commit.NONE && !reachesUserCode;
  }

  /** Whether the client has sent a statement other than BEGIN. */
  boolean hasStatement() {
    return hasStatement;
  }

  /** Whether the client would be in a transaction block once its requests had run. */
  boolean endsInBlock() {
    return block != Block.NONE && block != Block.ROLLED_BACK;
  }
}
