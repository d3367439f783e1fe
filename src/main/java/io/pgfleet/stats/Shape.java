package io.pgfleet.stats;

import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A statement without its literals, and what one event loop has counted of it in one database. */
public final class Shape extends Tally {
  /** A reference for long-lived statements, which is cleared when the table drops the shape. */
  public static final class Handle {
    private @Nullable Shape shape;

    public @Nullable Shape get() {
      return shape;
    }
  }

  /** What was learned from a shape's whole text, of which the shape stores only the start. */
  public interface Analysis {}

  /** Quick runs must outnumber slow runs by this many before a read may wait behind the shape. */
  private static final int MIN_QUICK_CREDIT = 4;

  private static final int MAX_CREDIT = 32;
  private static final long BRIEF_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
  private static final int MIN_BRIEF_RUNS = 8;
  private static final int PACE_SMOOTHING = 32;

  public final Handle handle = new Handle();

  /** Whether the shape is a plain read, or null until its text has been analyzed. */
  public @Nullable ReadVerdict verdict;

  /** The analysis of the shape's text, or null until the text has been analyzed. */
  public @Nullable Analysis analysis;

  private int credit;
  private int runsOnPrimary;
  private int briefRuns;
  private long paceNanos;

  /** The shape's {@code query_id}, or null for an "(other)" row. */
  public final @Nullable QueryId id;

  final ShapeKey key;
  long calls;
  long nanos;
  long maxNanos;
  long errors;

  Shape(ShapeKey key) {
    this.key = key;
    id = key.id();
    handle.shape = this;
  }

  /** Returns the shape's text, or null for an "(other)" row. */
  public @Nullable String text() {
    return key.text();
  }

  /** Whether the shape's runs as a plain read have mostly been fast, with small replies. */
  public boolean isQuick() {
    return credit >= MIN_QUICK_CREDIT;
  }

  @Nullable String read() {
    if (verdict == null || verdict == ReadVerdict.NO_READ || verdict == ReadVerdict.UNREADABLE) {
      return null;
    }
    return verdict == ReadVerdict.PLAIN && isQuick() ? "quick" : verdict.label();
  }

  /** Returns how long the server has lately taken for a read of this shape behind another read. */
  public long paceNanos() {
    return paceNanos;
  }

  public void ranBehindAnother(long took) {
    paceNanos += (took - paceNanos) / PACE_SMOOTHING;
  }

  public void ran(boolean quickly) {
    addCredit(quickly ? 1 : -1);
  }

  /** Lowers the shape's credit because a run delayed other reads or gave a long reply. */
  public void penalize() {
    addCredit(-MAX_CREDIT / 2);
  }

  /** Whether the shape's last few runs, as a plain read or not, each took only a moment. */
  public boolean isBrief() {
    return briefRuns == MIN_BRIEF_RUNS;
  }

  public void took(long runNanos) {
    briefRuns = runNanos > BRIEF_NANOS ? 0 : Math.min(MIN_BRIEF_RUNS, briefRuns + 1);
  }

  /** Records that a standby could not answer this shape, so its next runs go to the primary. */
  public void failedOnStandby() {
    runsOnPrimary = MAX_CREDIT;
  }

  /** Counts a run, and returns whether that run should try a standby. */
  public boolean triesStandby() {
    return runsOnPrimary == 0 || --runsOnPrimary == 0;
  }

  private void addCredit(int change) {
    credit = Math.max(-MAX_CREDIT, Math.min(MAX_CREDIT, credit + change));
  }

  @Override
  long weight() {
    return nanos;
  }

  void absorb(Shape other) {
    other.handle.shape = null;
    calls += other.calls;
    nanos += other.nanos;
    maxNanos = Math.max(maxNanos, other.maxNanos);
    errors += other.errors;
  }
}
