package io.pgfleet.catalog;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * What the node last found out about one database on one server, and when it must look again. All
 * pools of that database share it, and any thread may use it. Times are in {@code System.nanoTime}.
 *
 * <p>A <em>check</em> reads a digest of the catalog, and one of the defaults that ALTER DATABASE
 * and ALTER ROLE set. A <em>survey</em> reads the catalog itself, when its digest has changed.
 */
public final class CatalogWatch {
  /** The minimum interval between checks. A client may have to wait for one that is overdue. */
  private static final long INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(1);

  /** A large catalog is checked less often, so that checks take at most 1/20 of the time. */
  private static final int INTERVALS_PER_CHECK = 20;

  private static final long MAX_INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(10);
  private static final long MAX_BACKOFF_NANOS = TimeUnit.MINUTES.toNanos(1);

  /** When the server's postmaster started, as of the latest check; null if that is not known. */
  public volatile @Nullable String serverStart;

  private final Runnable announceChange;
  private final AtomicLong claimedAt;

  /** The latest survey, which may be out of date. */
  private volatile @Nullable Catalog catalog;

  /** The same survey if the latest check found it up to date; otherwise null. */
  private volatile @Nullable Catalog confirmed;

  /** When the latest check began. */
  private volatile long checkedAt;

  private volatile long interval = INTERVAL_NANOS;
  private volatile long unreadableUntil;
  private volatile long uncheckableUntil;
  private volatile long defaultsChangedAt;
  private volatile long version;
  private volatile boolean clearsSequences;
  private volatile @Nullable String defaults;
  private long changedAt;
  private long quickestCheck = Long.MAX_VALUE;
  private long backoff;
  private String surveyedDigest = "";
  private @Nullable String checkedDigest;
  private @Nullable CompletableFuture<@Nullable Catalog> survey;

  /** {@code announceChange} tells every watch of the database, on every node, that DDL has run. */
  public CatalogWatch(Runnable announceChange, long now) {
    this.announceChange = announceChange;
    long longAgo = now - 3 * MAX_INTERVAL_NANOS;
    claimedAt = new AtomicLong(longAgo);
    checkedAt = longAgo;
    changedAt = longAgo;
    unreadableUntil = longAgo;
    uncheckableUntil = longAgo;
    defaultsChangedAt = longAgo;
  }

  /** Returns the catalog if a recent check has confirmed it, and otherwise null. */
  public @Nullable Catalog current(long now) {
    return now - checkedAt < 2 * interval ? confirmed : null;
  }

  /** Returns the latest survey, even if it is out of date. */
  public @Nullable Catalog latest() {
    return catalog;
  }

  /** Whether reading the catalog has failed, and is not to be tried again yet. */
  public boolean isUnreadable(long now) {
    return now - unreadableUntil < 0;
  }

  /**
   * Whether the caller must run a check before its client's statement. While one connection checks,
   * the others carry on for as long as the last result can be trusted.
   */
  public boolean claimBeforeUse(long now) {
    long age = now - checkedAt;
    return age > interval && now - uncheckableUntil >= 0 && (claim(now) || age >= 2 * interval);
  }

  /** Whether the caller should check early on an idle connection, so that no client must wait. */
  public boolean claimWhileFree(long now) {
    return now - checkedAt > interval / 5 * 4 && now - uncheckableUntil >= 0 && claim(now);
  }

  private boolean claim(long now) {
    long last = claimedAt.get();
    return now - last > interval / 2 && claimedAt.compareAndSet(last, now);
  }

  /** Whether the database's defaults have yet to be read for the first time. */
  public boolean isNew(long now) {
    return defaults == null && now - uncheckableUntil >= 0;
  }

  /** Whether the defaults have changed since a connection began to open at this time. */
  public boolean hasNewerDefaults(long openingAt) {
    return openingAt - defaultsChangedAt < 0;
  }

  /** Returns a counter that grows whenever earlier statements may have been misjudged. */
  public long version() {
    return version;
  }

  /** Whether every connection must discard its sequence values before another client uses it. */
  public boolean clearsSequences() {
    return clearsSequences;
  }

  public synchronized void clearSequencesFromNowOn() {
    if (!clearsSequences) {
      clearsSequences = true;
      version++;
    }
  }

  /** Tells every node's watch of this database that a client's DDL has been committed. */
  public void announceChange() {
    announceChange.run();
  }

  /** Forces a check before the next statement, and discards the results of running checks. */
  public synchronized void invalidate(long now) {
    changedAt = now;
    checkedAt = now - 3 * MAX_INTERVAL_NANOS;
  }

  /**
   * Records the result of a check. Returns the latest survey if its digest matches, or else null.
   *
   * @param digest the catalog's digest; null if the catalog was not read
   */
  public synchronized @Nullable Catalog checked(
      long beganAt, long now, String foundDefaults, @Nullable String digest) {
    Catalog known = catalog;
    Catalog same = known != null && known.digest.equals(digest) ? known : null;
    if (beganAt - checkedAt > 0 && beganAt - changedAt >= 0) {
      if (defaults != null && !foundDefaults.equals(defaults)) {
        defaultsChangedAt = now;
      }
      defaults = foundDefaults;
      quickestCheck = same == null ? now - beganAt : Math.min(quickestCheck, now - beganAt);
      if (same != null) {
        interval =
            Math.max(
                INTERVAL_NANOS, Math.min(MAX_INTERVAL_NANOS, INTERVALS_PER_CHECK * quickestCheck));
        backoff = 0;
      }
      confirmed = same;
      checkedDigest = digest;
      checkedAt = beganAt;
    }
    return same;
  }

  /** Call after {@link #readFailed} if even the defaults are unreadable, to pause checks too. */
  public synchronized void checkFailed() {
    uncheckableUntil = unreadableUntil;
  }

  /** Records a failure and backs off. Returns whether it is the first since the last success. */
  public synchronized boolean readFailed(long now) {
    boolean first = backoff == 0;
    if (!isUnreadable(now)) {
      backoff = Math.min(MAX_BACKOFF_NANOS, Math.max(INTERVAL_NANOS, 2 * backoff));
      unreadableUntil = now + backoff;
    }
    confirmed = null;
    return first;
  }

  /**
   * Returns the running survey for this digest. If there is none, returns null, and the caller must
   * run the survey and complete {@code own}.
   */
  public synchronized @Nullable CompletableFuture<@Nullable Catalog> joinSurvey(
      String digest, CompletableFuture<@Nullable Catalog> own) {
    CompletableFuture<@Nullable Catalog> running = survey;
    if (running != null && !running.isDone() && digest.equals(surveyedDigest)) {
      return running;
    }
    surveyedDigest = digest;
    survey = own;
    return null;
  }

  /** Stores a finished survey, unless a survey for another digest has started since. */
  public synchronized void surveyed(String digest, Catalog found) {
    if (digest.equals(surveyedDigest)) {
      catalog = found;
      confirmed = found.digest.equals(checkedDigest) ? found : null;
      backoff = 0;
      version++;
    }
  }
}
