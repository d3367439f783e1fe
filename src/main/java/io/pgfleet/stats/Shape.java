package io.pgfleet.stats;

import org.jspecify.annotations.Nullable;

/** A statement without its literals, and what one event loop has counted of it in one database. */
public final class Shape extends Tally {
  /** For whoever keeps a statement for long: it lets go of the shape when the table does. */
  public static final class Handle {
    private @Nullable Shape shape;

    public @Nullable Shape get() {
      return shape;
    }
  }

  /** What the session keeps of a shape's whole text, of which only the start is stored. */
  public interface Analysis {}

  /**
   * A shape must have had this many more quick runs than others before any read waits behind it.
   */
  private static final int PROOF = 4;

  private static final int MAX_CREDIT = 32;

  public final Handle handle = new Handle();

  /** Null until its text has been judged. */
  public @Nullable ReadVerdict verdict;

  /** Null until its text has been judged. */
  public @Nullable Analysis analysis;

  private int credit;
  private int runsOnPrimary;
  final ShapeKey key;
  long calls;
  long nanos;
  long maxNanos;
  long errors;

  Shape(ShapeKey key) {
    this.key = key;
    handle.shape = this;
  }

  /** Null for the row that stands for all the rest. */
  public @Nullable String text() {
    return key.text();
  }

  /** Whether its runs as a plain read have mostly been quick and small. */
  public boolean isQuick() {
    return credit >= PROOF;
  }

  @Nullable String read() {
    if (verdict == null || verdict == ReadVerdict.NO_READ || verdict == ReadVerdict.UNREADABLE) {
      return null;
    }
    return verdict == ReadVerdict.PLAIN && isQuick() ? "quick" : verdict.label();
  }

  public void ran(boolean quickly) {
    addCredit(quickly ? 1 : -1);
  }

  /** It has held up other reads, or given a long reply. */
  public void penalize() {
    addCredit(-MAX_CREDIT / 2);
  }

  /** A standby cannot answer it, so that its next runs need not try one. */
  public void failedOnStandby() {
    runsOnPrimary = MAX_CREDIT;
  }

  /** Counts a run, and says whether it should try a standby. */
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
