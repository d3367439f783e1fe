package io.pgfleet.endpoint;

import io.vertx.core.AsyncResult;
import io.vertx.sqlclient.Row;
import io.vertx.sqlclient.RowSet;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * Tracks how far one standby has replayed, and polls the standby while reads wait for it. A
 * sighting serves reads only once the primary is known to have all that it shows, and the {@link
 * Lineage} is proved. This class runs on the control loop, and any thread may use its public
 * methods.
 */
public final class ReplayPosition {
  /** Reads stop waiting for a standby that has been late for this many {@code standby_wait}s. */
  private static final int LATE_WAITS = 3;

  /** Reads have waited for this state of the primary since {@code at}. */
  private record Aim(PrimaryState primary, long at) {}

  public final LockWaits lockWaits;
  private final Standby standby;
  private final FreshnessProbe probe;

  /** The sightings that show more than the primary's last answer did, oldest first. */
  private final ArrayDeque<Sighting> unconfirmed = new ArrayDeque<>();

  private volatile @Nullable Sighting confirmed;
  private volatile boolean proved;
  private volatile boolean lagging;
  private @Nullable Lineage lineage;

  /** Why the last sighting could not serve reads, or null if it could. */
  private @Nullable String rejection;

  /** The oldest primary state that the standby has not reached; {@link #latest} is the newest. */
  private @Nullable Aim missed;

  private @Nullable Aim latest;

  /** When the standby began to be late. The value is meaningful only while {@link #late} is set. */
  private long lateSince;

  private boolean late;
  private boolean asking;
  private boolean askAgain;
  private boolean retired;

  ReplayPosition(Standby standby, FreshnessProbe probe) {
    this.standby = standby;
    this.probe = probe;
    lockWaits = new LockWaits(standby.lease, probe.control, () -> retired);
  }

  /**
   * Returns a sighting, requested after {@code since}, that has all of this state's commits, or
   * null. An earlier sighting could miss a commit that the standby shows before the primary does.
   */
  public @Nullable Sighting reached(PrimaryState primary, long since) {
    Sighting last = confirmed;
    return last != null && last.askedAt() - since >= 0 && last.covers(primary) ? last : null;
  }

  /** Whether reads should skip this standby, because it lags or its lineage is not yet proved. */
  public boolean isLagging() {
    return lagging || !proved;
  }

  /** Returns why the standby gets no reads, or null if it gets them. Control loop only. */
  public @Nullable String objection() {
    if (!isLagging()) {
      return null;
    } else if (rejection != null) {
      return rejection;
    }
    return proved
        ? "it was later than standby_wait for the last reads"
        : "it has not yet been seen to replay a new commit of the primary";
  }

  void retire() {
    retired = true;
    forgetSightings();
  }

  void forgetSightings() {
    confirmed = null;
    unconfirmed.clear();
  }

  /** Whether a sighting waits to be compared with a later answer of the primary. */
  boolean awaitsPrimary() {
    return !unconfirmed.isEmpty();
  }

  void primaryAnswered(PrimaryState primary) {
    BackendIdentity session = standby.session;
    if (lineage != null && (session == null || !lineage.isOf(primary.session(), session))) {
      lineage = null;
      proved = false;
      confirmed = null;
    }
    decide(primary);
    judge(System.nanoTime());
  }

  /** Confirms or rejects each sighting that this answer of the primary is enough to decide. */
  private void decide(PrimaryState primary) {
    while (!unconfirmed.isEmpty()) {
      Sighting sighting = unconfirmed.element();
      boolean within = sighting.isWithin(primary);
      if (!within && primary.askedAt() - sighting.answeredAt() < 0) {
        return;
      }
      unconfirmed.remove();
      confirmed = null;
      if (sighting.receivedTimeline() > primary.timeline()) {
        rejection = "it receives timeline " + sighting.receivedTimeline();
      } else if (within) {
        rejection = null;
        confirm(sighting, primary);
      } else if (sighting.isAheadOf(primary)) {
        diverged(sighting, "it is ahead of the primary");
      } else {
        rejection = "it shows a commit that the primary does not show yet";
      }
    }
  }

  private void confirm(Sighting sighting, PrimaryState primary) {
    if (lineage == null || !lineage.isOf(primary.session(), sighting.session())) {
      lineage = new Lineage(probe.lease, primary, sighting.session());
    }
    Lineage.State state = lineage.take(sighting);
    proved = state == Lineage.State.PROVED;
    if (proved) {
      confirmed = sighting;
    } else if (state == Lineage.State.DIVERGED) {
      diverged(sighting, "its last commit is not the one that the primary made at that point");
    }
  }

  private void diverged(Sighting sighting, String sign) {
    forgetSightings();
    lineage = null;
    proved = false;
    probe.noteDiverged(standby, sighting.session(), sign);
  }

  /** Records that reads now wait for the standby to reach this state of the primary. */
  void aim(PrimaryState primary, long now) {
    latest = new Aim(primary, now);
    missed = missed == null ? latest : missed;
    lateSince = late ? lateSince : now;
    late = true;
    judge(now);
    if (missed != null && !asking) {
      look();
    }
  }

  private boolean hasReached(Aim aim) {
    return reached(aim.primary, aim.primary.askedAt()) != null;
  }

  private void judge(long now) {
    Aim oldest = missed;
    Aim newest = latest;
    if (oldest != null && newest != null && (hasReached(oldest) || hasReached(newest))) {
      boolean all = hasReached(newest);
      missed = all ? null : newest;
      if (now - (all ? newest : oldest).at <= probe.waitNanos) {
        late = !all;
        lateSince = newest.at;
      }
    }
    lagging = late && now - lateSince > LATE_WAITS * probe.waitNanos;
  }

  /** Queries the standby now, or again as soon as the query in progress has ended. */
  void look() {
    PrimaryState primary = probe.newest();
    askAgain = asking;
    if (asking || retired || primary == null) {
      return;
    }
    asking = true;
    long askedAt = System.nanoTime();
    standby
        .lease
        .attemptPrepared(Sighting::query, Sighting.parameters(primary))
        .onComplete(answer -> answered(answer, askedAt));
  }

  private void answered(AsyncResult<RowSet<Row>> answer, long askedAt) {
    asking = false;
    if (retired) {
      return;
    }
    long now = System.nanoTime();
    PrimaryState primary = probe.newest();
    Sighting sighting =
        answer.succeeded() && answer.result().size() > 0
            ? Sighting.of(answer.result().iterator().next(), askedAt, now)
            : null;
    // A new session may reach a different server, whose timeline has not been checked.
    if (sighting != null && primary != null && sighting.session().equals(standby.session)) {
      unconfirmed.add(sighting);
      decide(primary);
      lookAgainIfMissed(now);
    } else {
      forgetSightings();
    }
    if (answer.failed() && HealthSession.isRefusal(answer.cause())) {
      askAgain = false;
      probe.noteRefusal(standby, answer.cause());
    }
    judge(now);
    probe.tell();
    if (askAgain) {
      look();
    }
    probe.run();
  }

  private void lookAgainIfMissed(long now) {
    Aim newest = latest;
    if (newest != null && !hasReached(newest) && now - newest.at < probe.waitNanos) {
      probe
          .control
          .owner()
          .setTimer(
              1,
              timer -> {
                if (missed != null && !asking) {
                  look();
                }
              });
    }
  }
}
