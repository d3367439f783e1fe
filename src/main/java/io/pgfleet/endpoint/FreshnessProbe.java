package io.pgfleet.endpoint;

import static java.util.Objects.requireNonNull;

import io.pgfleet.common.Causes;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.sqlclient.Tuple;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds the WAL position that a standby must replay to have every commit that the primary had
 * acknowledged when a read arrived. One query serves all reads that arrived before it began. The
 * same query shows whether the primary has everything that a standby was seen to have. The probe
 * runs on the control loop, and any thread may use its public methods.
 */
public final class FreshnessProbe {
  private static final Logger LOG = LoggerFactory.getLogger(FreshnessProbe.class);

  /** While every standby lags, reads skip the wait but still trigger a query this often. */
  private static final long TRIAL_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

  private static final long FAILURE_NANOS = TimeUnit.SECONDS.toNanos(1);

  private record Failure(String cause, long until) {}

  public final Address primary;
  public final long waitNanos;
  final HealthResult primaryFinding;
  final HealthConnection.Lease lease;
  private final ServerHistory history;
  private final Runnable changed;
  final Context control = requireNonNull(Vertx.currentContext());
  private final AtomicLong wanted = new AtomicLong();
  private final AtomicLong begun = new AtomicLong();
  private final Set<Runnable> listeners = ConcurrentHashMap.newKeySet();
  private final Map<Standby, ReplayPosition> positions = new HashMap<>();
  private volatile @Nullable PrimaryState latest;
  private volatile @Nullable Failure failure;
  private volatile long askedAt = System.nanoTime() - TRIAL_NANOS;
  private volatile boolean retired;

  /** The primary's last answer, whether or not reads had asked for it. */
  private @Nullable PrimaryState newest;

  /** The number of the last query that was begun for reads. */
  private long lastForReads;

  private boolean comparisonDue;
  private boolean asking;

  /** {@code changed} is run when a standby has become unfit for reads. */
  FreshnessProbe(
      Address primary,
      HealthResult health,
      HealthConnection.Lease lease,
      Duration wait,
      ServerHistory history,
      Runnable changed) {
    this.primary = primary;
    this.lease = lease;
    this.history = history;
    this.changed = changed;
    primaryFinding = health;
    waitNanos = wait.toNanos();
  }

  boolean isOf(Address address, HealthResult health, Duration wait) {
    return primary.equals(address)
        && health.system().equals(primaryFinding.system())
        && health.timeline() == primaryFinding.timeline()
        && wait.toNanos() == waitNanos;
  }

  /** Sets the standbys to track, all of which must be on the primary's timeline. */
  void follow(List<Standby> standbys) {
    positions.forEach(
        (standby, position) -> {
          if (!standbys.contains(standby)) {
            position.retire();
          }
        });
    positions.keySet().retainAll(standbys);
    boolean joins = standbys.size() > positions.size();
    standbys.forEach(
        standby -> positions.computeIfAbsent(standby, absent -> new ReplayPosition(standby, this)));
    if (joins) {
      compare(System.nanoTime());
    }
  }

  /**
   * Whether any node has found WAL on this standby that the primary did not write. The verdict
   * lasts until the standby restarts, since the primary may overtake it and hide the difference.
   */
  boolean hasDiverged(BackendIdentity standby) {
    return history.get(divergence(standby)) > 0;
  }

  void noteDiverged(Standby standby, BackendIdentity session, String sign) {
    if (!hasDiverged(session)) {
      LOG.warn(
          "standby {} has diverged from the primary {}, and serves no reads until it is rebuilt: {}",
          standby.address,
          primary,
          sign);
      history.raise(divergence(session), 1);
    }
    changed.run();
  }

  private String divergence(BackendIdentity standby) {
    return "diverged/" + primary + "/" + primaryFinding.timeline() + "/" + standby.serverRun();
  }

  void noteRefusal(Standby standby, Throwable cause) {
    standby.noteRefusal(Causes.root(cause), System.nanoTime());
    changed.run();
  }

  /** Compares the standbys with the primary even if no read waits, to find any that is ahead. */
  void compare(long now) {
    if (!positions.isEmpty() && works(now)) {
      comparisonDue = true;
      run();
    }
  }

  /** Returns the standby's position, or null if it is not tracked. Call it on the control loop. */
  public @Nullable ReplayPosition positionOf(@Nullable Standby standby) {
    return positions.get(standby);
  }

  void retire() {
    retired = true;
    follow(List.of());
    tell();
  }

  public boolean works(long now) {
    Failure last = failure;
    return !retired && (last == null || now - last.until >= 0);
  }

  /** Returns why the last query to the primary failed, or null if it succeeded. */
  public @Nullable String failure() {
    Failure last = failure;
    return last == null ? null : last.cause;
  }

  /** Schedules a query that will begin after this call, and returns that query's number. */
  public long ask() {
    long number = begun.get() + 1;
    if (wanted.get() < number && wanted.getAndAccumulate(number, Math::max) < number) {
      control.runOnContext(now -> run());
    }
    return number;
  }

  /** Schedules an occasional query for reads that do not wait, to notice a standby catching up. */
  public void askNowAndThen(long now) {
    if (now - askedAt > TRIAL_NANOS) {
      ask();
    }
  }

  /** Returns the last answer that reads had asked for, or null before the first such answer. */
  public @Nullable PrimaryState latest() {
    return latest;
  }

  /** Returns the primary's last answer, or null before the first answer and after a failure. */
  @Nullable PrimaryState newest() {
    return newest;
  }

  /** Runs the listener once, on the control loop, when an answer or a position next changes. */
  public void onNews(Runnable listener) {
    listeners.add(listener);
  }

  void tell() {
    for (Runnable listener : List.copyOf(listeners)) {
      listeners.remove(listener);
      listener.run();
    }
  }

  /** Begins a query if reads, a comparison or a standby's sighting wait for one. */
  void run() {
    boolean forReads = wanted.get() > lastForReads;
    boolean compares = comparisonDue;
    if (asking
        || retired
        || !(forReads
            || compares
            || positions.values().stream().anyMatch(ReplayPosition::awaitsPrimary))) {
      return;
    }
    asking = true;
    comparisonDue = false;
    long number = begun.incrementAndGet();
    long begunAt = System.nanoTime();
    if (forReads) {
      lastForReads = number;
      askedAt = begunAt;
    }
    lease
        .attemptPrepared(PrimaryState::query, Tuple.tuple())
        .map(rows -> PrimaryState.of(rows.iterator().next(), number, begunAt, newest))
        .compose(this::onKnownTimeline)
        .onComplete(
            answer -> {
              asking = false;
              if (answer.succeeded()) {
                answered(answer.result(), forReads, compares);
              } else {
                failed(answer.cause());
              }
              tell();
              run();
            });
    if (forReads) {
      positions.values().forEach(ReplayPosition::look);
    }
  }

  /**
   * Fails if the timeline has changed, since a failover can move the address before a health check
   * notices. A standby on the old timeline could then be past the new primary's position and still
   * lack its commits.
   */
  private Future<PrimaryState> onKnownTimeline(PrimaryState state) {
    return state.timeline() == primaryFinding.timeline()
        ? Future.succeededFuture(state)
        : Future.failedFuture(
            "it is on timeline %d, and no longer on %d"
                .formatted(state.timeline(), primaryFinding.timeline()));
  }

  private void answered(PrimaryState state, boolean forReads, boolean compares) {
    failure = null;
    newest = state;
    positions.values().forEach(position -> position.primaryAnswered(state));
    if (forReads) {
      latest = state;
      long now = System.nanoTime();
      positions.values().forEach(position -> position.aim(state, now));
    } else if (compares) {
      positions.values().forEach(ReplayPosition::look);
    }
  }

  private void failed(Throwable cause) {
    boolean refused = HealthSession.isRefusal(cause);
    if (failure == null && !retired) {
      LOG.warn(
          "reads stay on the primary {}, which does not say how far it is: {}",
          primary,
          Causes.root(cause));
    }
    newest = null;
    positions.values().forEach(ReplayPosition::forgetSightings);
    failure =
        new Failure(
            Causes.root(cause),
            System.nanoTime() + (refused ? Standby.REFUSAL_NANOS : FAILURE_NANOS));
  }
}
