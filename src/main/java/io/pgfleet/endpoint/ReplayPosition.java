package io.pgfleet.endpoint;

import io.vertx.core.AsyncResult;
import io.vertx.sqlclient.Row;
import io.vertx.sqlclient.RowSet;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * How far one standby has replayed, asked again and again while reads wait for it. A sighting
 * serves reads only once the primary is known to have all that it shows, and the standby's {@link
 * Lineage} is proved. It runs on the control loop, and any thread may use its public methods.
 */
public final class ReplayPosition {
  /** For so many times {@code standby_wait} it may be late before reads cease to wait for it. */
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

  /** Why its last sighting could serve no read; null if it could. */
  private @Nullable String rejection;

  /** The oldest state that it has not reached, and the latest that was asked for. */
  private @Nullable Aim missed;

  private @Nullable Aim latest;

  /** Since when it has reached nothing in time; meaningless unless it is {@link #late}. */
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
   * Null unless the standby was asked after {@code since}, and had every commit of that state. An
   * earlier sighting would miss a commit that the standby shows before the primary does.
   */
  public @Nullable Sighting reached(PrimaryState primary, long since) {
    Sighting last = confirmed;
    return last != null && last.askedAt() - since >= 0 && last.covers(primary) ? last : null;
  }

  /** Whether reads should not wait for it. */
  public boolean isLagging() {
    return lagging || !proved;
  }

  /** Why it gets no reads now; null if it does. For the control loop. */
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

  /** Confirms or rejects the sightings on which this answer of the primary has the last word. */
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

  /** Reads wait for this state. */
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

  /** Sees to it that the standby is asked after this moment. */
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
    // Another session may be of another server, whose timeline has not been seen.
    if (sighting != null && primary != null && sighting.session().equals(standby.session)) {
      unconfirmed.add(sighting);
      decide(primary);
      lookAgainIfMissed(now);
    } else {
      forgetSightings();
    }
    if (answer.failed() && HealthConnection.isRefusal(answer.cause())) {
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
