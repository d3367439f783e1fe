package io.pgfleet.pool;

import io.pgfleet.endpoint.Address;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A server connection as its pool sees it. Its lane's loop owns it, except while it moves. */
public abstract class Slot {
  /** How long a new connection may keep a slot that the budget wants for another pool. */
  private static final long MAX_FIRST_TURN_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

  /** A connection's status. Other threads read it only to report it. */
  public enum Status {
    OPENING,
    IDLE,
    MOVING,
    BUSY,
    CLOSING
  }

  /** Everything that a new connection starts from; {@code owner} is set if it is for one waiter. */
  public record OpenRequest(
      Lane lane,
      PoolEndpoint endpoint,
      Address address,
      PoolSettings settings,
      @Nullable Waiter owner) {}

  final PoolEndpoint endpoint;
  final Address address;
  final PoolSettings poolSettings;
  final long bornAt;
  final @Nullable Waiter owner;
  volatile Lane lane;
  long idleSince;
  private long openedAt;

  /** Whether the connection has yet to serve anyone. Until it has, no limit takes it away. */
  boolean fresh = true;

  private Status status = Status.OPENING;
  private boolean counted;

  /** The application that holds the connection, and whether it got the connection out of turn. */
  private @Nullable ApplicationQueue holder;

  private boolean extra;
  private volatile @Nullable CloseCause due;
  private volatile boolean misplaced;

  protected Slot(OpenRequest order) {
    lane = order.lane();
    endpoint = order.endpoint();
    address = order.address();
    owner = order.owner();
    poolSettings = order.settings();
    bornAt = lane.pool.now();
  }

  /** Connects and logs in, then calls {@link #opened} or {@link #failed}. */
  protected abstract void connect();

  /** Starts closing; {@link #ended} follows. A client that is linked to it is disconnected. */
  protected abstract void close(CloseCause why);

  /** Closes without waiting for the server. */
  protected abstract void sever(CloseCause why);

  /** Takes the socket to another loop, and runs {@code arrived} there, even if it has closed. */
  protected abstract void moveTo(int loop, Runnable arrived);

  public final Lane lane() {
    return lane;
  }

  public final Address address() {
    return address;
  }

  public final Status status() {
    return status;
  }

  /** Returns when the connection's login ended. */
  public final long openedAt() {
    return openedAt;
  }

  /** Returns how long the connection took to open, which is longer than a round trip. */
  public final long openingNanos() {
    return openedAt - bornAt;
  }

  /** Returns when the connection was last released. */
  public final long idleSince() {
    return idleSince;
  }

  /** Returns why the connection must close at its next release, or null if it may stay. */
  public final @Nullable CloseCause dueCloseCause() {
    return due;
  }

  /** Marks the connection to be closed at its next release. Any thread may call it. */
  public final void closeAtRelease(CloseCause why) {
    due = why;
    lane.pool.resumeTimer();
  }

  /**
   * Asks the connection's loop to sever it. The control loop repeats this until the connection is
   * gone.
   */
  final void severSoon(CloseCause reason) {
    Lane last = lane;
    closeAtRelease(reason);
    last.execute(
        () -> {
          if (lane.equals(last) && status != Status.MOVING) {
            sever(reason);
          }
        });
  }

  /**
   * Marks the connection as unused after a login borrowed it, so that a {@code server_lifetime} of
   * 0 does not close it yet.
   */
  protected final void unused() {
    fresh = poolSettings.lifetime() == 0;
  }

  /** Whether the server has a budget, and so must notice quickly when this node is gone. */
  protected final boolean isBudgeted() {
    return endpoint.budgeted;
  }

  /** Whether its pool now leads to another server or database. */
  public final boolean isMisplaced() {
    return misplaced || !poolSettings.samePlace(lane.pool.settings());
  }

  /** Records that the connection's server is no longer one that the pool may use. */
  final void misplace(CloseCause why) {
    misplaced = true;
    if (due == null) {
      closeAtRelease(why);
    }
  }

  /** Whether its database is paused, and not just held for a rollout. */
  public final boolean isPaused() {
    return lane.pool.lendingStopped && !lane.pool.heldForRollout;
  }

  /** Whether the connection must close even though its holder never releases it. */
  public final boolean mustGo() {
    return due != null || isPaused();
  }

  /** Whether the pool would take it from its client now, if it could. */
  protected final boolean isWantedBack() {
    Pool pool = lane.pool;
    return due != null
        || pool.lendingStopped
        || pool.waiting() > 0
        || pool.quota.isOver()
        || endpoint.quota.isOver();
  }

  protected final void opened(int pid) {
    counted = true;
    openedAt = lane.pool.now();
    endpoint.quota.add();
    lane.pool.quota.add();
    lane.admit(this);
    lane.pool.scheduler.tell(scheduler -> scheduler.opened(this, pid));
  }

  /** Reports a failed login. With {@code refused}, a server answered and waiting is useless. */
  protected final void failed(CloseCause why, boolean refused) {
    lane.pool.scheduler.tell(scheduler -> scheduler.failed(this, why, refused));
  }

  /** Takes the connection out of use, at the start of any close. */
  protected final void withdraw() {
    if (status == Status.IDLE) {
      lane.idle.remove(this);
    }
    become(Status.CLOSING);
    takeBack();
    if (counted) {
      counted = false;
      endpoint.quota.remove();
      lane.pool.quota.remove();
    }
  }

  /** The stream has ended, or never began, and the slot is free. */
  protected final void ended() {
    withdraw();
    lane.pool.scheduler.tell(scheduler -> scheduler.ended(this));
  }

  final void lendTo(Waiter waiter) {
    holder = waiter.line;
    extra = waiter.overdue;
    waiter.overdue = false;
    if (holder != null) {
      holder.took(extra);
    }
  }

  final void takeBack() {
    ApplicationQueue last = holder;
    if (last != null) {
      holder = null;
      last.gaveBack(extra);
    }
  }

  /** If its pool or its server has too many connections, makes this one of those to go. */
  final @Nullable CloseCause shed(long now) {
    Quota pool = lane.pool.quota;
    Quota over = pool.shed() ? pool : null;
    if (over == null && !isInFirstTurn(now) && endpoint.quota.shed()) {
      over = endpoint.quota;
    }
    if (over == null) {
      return null;
    }
    counted = false;
    (over.equals(pool) ? endpoint.quota : pool).remove();
    return over.reason().closeCause();
  }

  /**
   * Whether this is a pool's only connection, and has yet to serve the queue that it was opened
   * for. It also stays for as long as it took to open, since clients that have just logged in are
   * about to ask.
   */
  private boolean isInFirstTurn(long now) {
    long age = now - openedAt;
    return age < MAX_FIRST_TURN_NANOS
        && lane.pool.quota.live() == 1
        && (lane.pool.queued() > 0 || age < openingNanos());
  }

  /** Changes the status, which no other method does, so that the lane's counts cannot drift. */
  final void become(Status next) {
    if (status != Status.CLOSING) {
      lane.recount(status, next);
      status = next;
    }
  }
}
