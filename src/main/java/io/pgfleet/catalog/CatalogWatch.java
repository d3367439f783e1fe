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
  /** How old a check may be before a client waits for the next. */
  private static final long INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(1);

  /** A large catalog is checked less often, so that checks take a twentieth of the time at most. */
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

  /** The catalog, if it can be trusted now. */
  public @Nullable Catalog current(long now) {
    return now - checkedAt < 2 * interval ? confirmed : null;
  }

  /** The latest survey, however old. */
  public @Nullable Catalog latest() {
    return catalog;
  }

  /** Whether reading the catalog has failed, and is not to be tried again yet. */
  public boolean isUnreadable(long now) {
    return now - unreadableUntil < 0;
  }

  /**
   * Whether the caller must check before its client goes on. While one connection checks, the
   * others go on for as long as the last result can be trusted.
   */
  public boolean claimBeforeUse(long now) {
    long age = now - checkedAt;
    return age > interval && now - uncheckableUntil >= 0 && (claim(now) || age >= 2 * interval);
  }

  /**
   * Whether the caller should check on a connection that is free, so that no client has to wait.
   */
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

  /** Whether a connection that began to open at this time may have defaults that no longer hold. */
  public boolean hasNewerDefaults(long openingAt) {
    return openingAt - defaultsChangedAt < 0;
  }

  /** Changes whenever statements that have run may have been misjudged. */
  public long version() {
    return version;
  }

  /** Whether every connection must forget its sequence values when it changes hands. */
  public boolean clearsSequences() {
    return clearsSequences;
  }

  public synchronized void clearSequencesFromNowOn() {
    if (!clearsSequences) {
      clearsSequences = true;
      version++;
    }
  }

  /** A client's DDL has been committed. */
  public void announceChange() {
    announceChange.run();
  }

  /** Has the next statement check, and distrusts the checks that are under way. */
  public synchronized void invalidate(long now) {
    changedAt = now;
    checkedAt = now - 3 * MAX_INTERVAL_NANOS;
  }

  /**
   * Takes the result of a check, and gives the latest survey if that has the same digest.
   *
   * @param digest null if the catalog was not read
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

  /** After {@link #readFailed}: not even the defaults can be read, as on another kind of server. */
  public synchronized void checkFailed() {
    uncheckableUntil = unreadableUntil;
  }

  /** Says whether this is the first failure since the catalog was last read. */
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
   * Gives the survey that is under way for this digest. If there is none it gives null, and the
   * caller must then survey and complete {@code own}.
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

  /** Takes the survey that was begun for a digest, unless a later one has been begun since. */
  public synchronized void surveyed(String digest, Catalog found) {
    if (digest.equals(surveyedDigest)) {
      catalog = found;
      confirmed = found.digest.equals(checkedDigest) ? found : null;
      backoff = 0;
      version++;
    }
  }
}
