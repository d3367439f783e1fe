package io.pgfleet.endpoint;

import io.vertx.sqlclient.Row;
import io.vertx.sqlclient.RowSet;

/**
 * Proves that a standby replays this primary's WAL; a proof holds for one health session on each.
 * Equal timelines and positions are not enough: a primary that is restored from a disk copy writes
 * different WAL at the same positions. So the standby must replay a commit that is made while the
 * node watches. Only the control loop may use this class.
 *
 * <pre>
 * NEW -> CHECKING -> (SUSPECT ->) AWAITING_COMMIT -> PROVED
 *                       '-> DIVERGED
 * </pre>
 */
final class Lineage {
  /** Reads the last checkpoint. Transactions from {@code next_xid} on are of the current run. */
  private static final String CHECKPOINT =
      """
      SELECT (split_part(next_xid, ':', 1)::int8 << 32) + split_part(next_xid, ':', 2)::int8, \
      timeline_id::int8 FROM pg_control_checkpoint()""";

  /** Writes only a commit record, so that even an idle primary gives a commit to replay. */
  private static final String EMPTY_COMMIT =
      "SET LOCAL synchronous_commit = off; SELECT pg_current_xact_id()::text";

  enum State {
    NEW,
    /** The primary has been asked for its last checkpoint. */
    CHECKING,
    /**
     * The standby showed a transaction from the primary's current run, but a last commit time from
     * before that run. It updates the two a moment apart, so a second sighting must agree.
     */
    SUSPECT,
    AWAITING_COMMIT,
    PROVED,
    DIVERGED
  }

  private final HealthConnection.Lease lease;
  private final PrimaryState primary;
  private final BackendIdentity standby;
  private State state = State.NEW;
  private long suspectCommitTime;

  Lineage(HealthConnection.Lease lease, PrimaryState primary, BackendIdentity standby) {
    this.lease = lease;
    this.primary = primary;
    this.standby = standby;
  }

  boolean isOf(BackendIdentity primarySession, BackendIdentity standbySession) {
    return primary.session().equals(primarySession) && standby.equals(standbySession);
  }

  /** Advances the proof with a sighting, which must show nothing that the primary lacks. */
  State take(Sighting sighting) {
    switch (state) {
      case NEW -> {
        state = State.CHECKING;
        lease
            .attempt(CHECKPOINT)
            .map(rows -> predatesPrimary(sighting, rows))
            .otherwise(false)
            .onSuccess(suspect -> checked(sighting, suspect));
      }
      case SUSPECT -> {
        if (sighting.commitTime() == suspectCommitTime) {
          state = State.DIVERGED;
        } else {
          awaitCommit();
        }
      }
      case AWAITING_COMMIT -> state = sighting.commitTime() > primary.time() ? State.PROVED : state;
      default -> {}
    }
    return state;
  }

  private boolean predatesPrimary(Sighting sighting, RowSet<Row> checkpoint) {
    Row row = checkpoint.iterator().next();
    return row.getLong(1) == primary.timeline()
        && sighting.xmax() > row.getLong(0)
        && sighting.commitTime() != 0
        && sighting.commitTime() < primary.session().serverStart();
  }

  private void checked(Sighting sighting, boolean suspect) {
    if (suspect) {
      state = State.SUSPECT;
      suspectCommitTime = sighting.commitTime();
    } else {
      awaitCommit();
    }
  }

  /** Makes an empty commit. If the primary refuses, an application's next commit serves instead. */
  private void awaitCommit() {
    state = State.AWAITING_COMMIT;
    lease.attempt(EMPTY_COMMIT);
  }
}
