package io.pgfleet.proxy.client;

import static io.pgfleet.proxy.client.ClientState.CLOSED;
import static io.pgfleet.proxy.client.ClientState.IDLE;
import static io.pgfleet.proxy.client.ClientState.QUEUED;
import static io.pgfleet.proxy.client.ClientState.RELAYING;
import static java.util.Objects.requireNonNull;

import io.pgfleet.config.Config;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.SessionState;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Target;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.net.Failures;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Lane;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Slot;
import io.pgfleet.pool.Waiter;
import io.pgfleet.protocol.ClientSession;
import io.pgfleet.protocol.LocalResponder;
import io.pgfleet.protocol.RelaySettings;
import io.pgfleet.protocol.RequestProgress;
import io.pgfleet.protocol.ServerProtocol;
import io.pgfleet.protocol.ShapeSource;
import io.pgfleet.proxy.server.Replication;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.proxy.server.SocketView;
import io.pgfleet.stats.QueryId;
import io.pgfleet.stats.Shape;
import io.pgfleet.wire.ErrorOrNotice;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import org.jspecify.annotations.Nullable;

/** A client of a pool. {@link ClientState} shows the ways in which its requests reach a server. */
public final class PooledClient extends Waiter implements ClientPhase {

  private static final ErrorOrNotice QUEUED_NOTICE =
      ErrorOrNotice.of(
          "NOTICE",
          "00000",
          "No server connection available in postgres backend, client being queued");

  public final Link link;
  public final ClientUsage usage;
  final ClientReads reads;
  private final ClientConnection connection;
  private final BufferedSocket socket;
  private final ClientSession session;
  private final IdleReader idle;
  final PoolMembership membership;
  private final TerminateWatch terminateWatch = new TerminateWatch();
  private final byte[] key;
  private ClientState state = IDLE;

  /** Whether the client has been sent the notice that its present request is queued. */
  private boolean toldOfQueue;

  private @Nullable ClientNotifications notifications;
  private long requestAt;

  public PooledClient(
      ClientConnection connection,
      Config config,
      Lane lane,
      ClientSession session,
      boolean longKey) {
    this.connection = connection;
    this.session = session;
    socket = connection.socket;
    requestAt = connection.loop.nanoTime();
    membership = new PoolMembership(connection, config, lane);
    usage = new ClientUsage(connection, session, membership);
    session.countIn(new ShapeSource(connection.loop.shapes, connection.database));
    session.permits.obey(connection.proxy().queryLimits);
    idle = new IdleReader(socket, session, usage);
    reads = new ClientReads(this, session, membership);
    link = new Link(this, connection, session);
    key = connection.proxy().cancels.issue(this, longKey);
  }

  ClientState state() {
    return state;
  }

  /** The one place where the state changes. A closed client stays closed. */
  void become(ClientState next) {
    assert connection.loop.isCurrent();
    if (state != CLOSED) {
      if (!state.mayBecome(next)) {
        throw new IllegalStateException("a client cannot go from " + state + " to " + next);
      }
      state = next;
    }
  }

  boolean isWaiting() {
    return state == QUEUED;
  }

  /** Starts a replication stream, over a connection that was opened for this client alone. */
  public void replicateOver(ServerConnection own, long now) {

    link.relay(
        own,
        RelaySettings.of(
            membership.pool().settings().config(), PoolMode.SESSION, SessionState.OFF, Target.ANY),
        now);
  }

  @Override
  public void readable() {
    requestAt = nanoTime();
    if (state.awaitsServer() && terminateWatch.hasGivenUp(socket.inbox(), requestAt)) {
      connection.close(CloseReason.CLIENT_GAVE_UP.closeCause().silent());
    } else {
      advance(requestAt);
    }
  }

  @Override
  public void writable() {
    link.throttleServer();
    reads.throttleServer();
    resume();
  }

  @Override
  public void drained() {
    if (notifications != null) {
      resume();
    }
  }

  @Override
  public void shed() {
    if (state == IDLE && !socket.inbox().isReadable()) {
      session.shed();
    }
  }

  /**
   * Goes on with the client's buffered requests, and ends its link if the transaction is over. It
   * is for callers outside a read of the client's socket.
   */
  public void resume(long now) {
    try {
      advance(now);
    } catch (RuntimeException | OutOfMemoryError e) {
      connection.close(Failures.of(e));
    }
    socket.tidy();
  }

  public void resume() {
    resume(nanoTime());
  }

  long nanoTime() {
    return connection.loop.nanoTime();
  }

  private void advance(long now) {
    assert connection.loop.isCurrent();
    if (state == CLOSED || (notifications != null && awaitsNotifications(notifications, now))) {
      return;
    }
    if (state == IDLE) {
      awaitRequest(now);
    } else if (state.awaitsServer() || state.isOnReadPath() || state == ClientState.SERVER_LOST) {
      connection.readAhead();
    } else {
      relay(now);
    }
  }

  /** Delivers the due notifications, and returns whether the client waits for the listener. */
  private boolean awaitsNotifications(ClientNotifications own, long now) {
    ServerProtocol linked = link.protocol();
    if (own.pendingFor(now) < 0) {
      if (linked == null || linked.isBetweenTransactions()) {
        own.deliver();
      }
      return false;
    }
    connection.readAhead();
    if (own.isStarting()) {
      // The listening connection may need the very slot that this client has.
      link.dropIfUntouched(now);
    }
    return true;
  }

  ClientNotifications notifications() {
    if (notifications == null) {
      Pool pool = membership.pool();
      notifications =
          new ClientNotifications(this, session, NotificationListener.of(pool, connection.loop));
    }
    return notifications;
  }

  private void awaitRequest(long now) {
    session.permits.release();
    if (!idle.isRefusing() && !session.lazy.isOpen() && link.closeIfDue()) {
      return;
    }
    if (membership.isOutdated() && !changePool()) {
      return;
    }
    RequestProgress progress =
        idle.next(membership.lane(), notifications == null && !link.isClosingGracefully(), now);
    connection.readAhead();
    if (progress == RequestProgress.TERMINATE) {
      leave();
    } else if (progress == RequestProgress.CONTINUE
        && (notifications == null || notifications.admitRequest())
        && reads.tryClassify(notifications != null, now)) {
      terminateWatch.beginWait(socket.inbox(), requestAt);
      if (!reads.tryStandby(now)) {
        queue(now);
      }
    }
  }

  void queue(long now) {
    become(QUEUED);
    toldOfQueue = false;
    usage.enrol(this);
    usage.beginWait(now);
    membership.lane().acquire(this, now);
  }

  private void relay(long now) {
    ServerProtocol linked = requireNonNull(link.protocol());
    if (closeIfUnpinned(linked)) {
      return;
    }
    if (link.isClosingGracefully() && GracefulClose.isPing(socket.inbox()) && !isInTransaction()) {
      link.closeIfDue();
    } else if (link.fromClient(now) == RequestProgress.TERMINATE
        // A client that sends Terminate behind its last query may still read the reply.
        && (socket.hasEnded() || !linked.owesReady())) {
      leave();
    } else if (linked.channels().isWaiting()) {
      notifications().catchUp();
      awaitsNotifications(notifications(), now);
    } else {
      link.releaseIfTransactionEnded(now);
      if (link.isClosingGracefully() && state.isLinked() && isIdle()) {
        link.closeIfDue();
      }
    }
  }

  /**
   * Closes an idle pinned client that must give up its connection. It would otherwise use the old
   * database after a move, and block a pause.
   */
  private boolean closeIfUnpinned(ServerProtocol linked) {
    CloseCause why = link.reasonToUnpin();
    if (why == null || state != RELAYING || !linked.isBetweenTransactions()) {
      return false;
    }
    connection.close(why);
    return true;
  }

  @Override
  public void reconfigured() {
    if (membership.isRemoved()) {
      connection.close(CloseReason.DATABASE_REMOVED);
    } else if (isWaiting() && !membership.isInRightPool()) {
      stopWaiting();
      resume();
    }
  }

  /**
   * Moves the client to its new pool, or closes it and returns false. A listening client is closed,
   * since its channels belong to the old pool.
   */
  private boolean changePool() {
    if (!session.channels().isEmpty() || !membership.move()) {
      connection.close(
          (membership.isRemoved() ? CloseReason.DATABASE_REMOVED : CloseReason.DATABASE_CHANGED)
              .closeCause());
      return false;
    }
    if (notifications != null) {
      notifications.end();
      notifications = null;
      session.expectNoChannels(false);
    }
    return true;
  }

  /** Closes the client when its pool next tests it, which the application never notices. */
  public void retireAtTest(CloseCause why) {
    link.gracefulClose(why);
  }

  /** Closes the client as soon as it is between transactions. */
  public void retire(CloseCause why) {
    link.gracefulClose(why).closeAtNextGap();
    resume();
  }

  /** Closes the client when it is least likely to notice. The caller repeats the call. */
  public void retirePatiently(CloseCause why, long patienceNanos, long now) {
    link.gracefulClose(why).consider(idleSince(now), patienceNanos, now);
    resume(now);
  }

  /** Returns the time of the client's last request or reply, or now if it is working. */
  public long idleSince(long now) {
    return isIdle() ? link.lastReplyOr(requestAt) : now;
  }

  private boolean isIdle() {
    return (state == IDLE ? !session.lazy.isOpen() : !isInTransaction())
        && !socket.inbox().isReadable();
  }

  /** Whether the client has work in progress. A replication stream does not count. */
  public boolean isWorking() {
    return connection.replication == Replication.NONE
        && (state.isOnReadPath()
            || session.lazy.isOpen()
            || (state.isLinked() && isInTransaction()));
  }

  private boolean isInTransaction() {
    ServerProtocol linked = link.protocol();
    return linked == null || !linked.isBetweenTransactions() || link.isUnderWay();
  }

  private void leave() {

    connection.close(CloseReason.CLIENT_CLOSE_REQUEST.closeCause().silent());
  }

  @Override
  protected boolean prefers(Slot slot) {
    return ((ServerConnection) slot).has(session.parameters());
  }

  @Override
  protected void serve(Slot slot, long now) {

    usage.served(usage.presentWait(now), now);
    link.make((ServerConnection) slot, now);
  }

  /** A transaction that has begun, as the client sees it, goes on when the server is back. */
  @Override
  protected boolean waitsOutFailures() {
    return link.isRepeating();
  }

  @Override
  protected void refuse(CloseCause why) {
    usage.waited(usage.presentWait(nanoTime()));
    become(IDLE);
    connection.close(why);
  }

  /** Records that the client's server connection is going back to the pool. */
  void unlinked(long now) {
    session.permits.release();
    become(IDLE);
    requestAt = now;
    socket.flush();
  }

  /** Queues the client again, because its request never ran or was taken back. */
  void waitAgain() {
    become(QUEUED);
    toldOfQueue = false;
    usage.beginWait(nanoTime());
    membership.lane().retry(this);
  }

  private void stopWaiting() {
    if (isWaiting()) {
      usage.waited(usage.presentWait(nanoTime()));
      membership.lane().abandon(this);
      become(IDLE);
    }
  }

  /** Answers the request at the start of the client's buffer, which was cancelled before it ran. */
  void refuseRequest() {
    idle.refuseFirst();
  }

  /** Has the rest of a request that has lost its server answered without one. */
  void answerWith(LocalResponder responder) {
    idle.answerWith(responder);
  }

  boolean hasCancelled() {
    return idle.isRefusing();
  }

  /** Returns the shape of the statement that a server is running for the client, or null. */
  private @Nullable Shape runningStatement() {
    ServerProtocol linked = link.protocol();
    return reads.running() != null
        ? reads.read().shape()
        : linked == null ? null : linked.runningStatement();
  }

  /** Cancels the client's running statement if it has this id, and returns whether it did. */
  public boolean cancelIfRunning(QueryId id) {
    Shape running = runningStatement();
    boolean matches = running != null && id.equals(running.id);
    if (matches) {
      cancel();
    }
    return matches;
  }

  /** Counts what the client is already running against a new limit. */
  public void countAgainstLimits() {
    session.permits.countRunning(state.isOnReadPath() ? reads.read().shape() : runningStatement());
  }

  /** Refuses the client's queued request if a new limit has no room for it. */
  public void refuseIfPastLimit() {
    if (state == QUEUED && idle.refusesPastLimit()) {
      stopWaiting();
      resume();
    }
  }

  /** Cancels what the client is waiting for, and completes when nothing more can come of that. */
  public CompletionStage<Void> cancel() {
    assert connection.loop.isCurrent();
    boolean awaitsListener =
        state == IDLE
            && !idle.isRefusing()
            && socket.inbox().isReadable()
            && notifications != null
            && notifications.pendingFor(nanoTime()) >= 0;
    if (state.isOnReadPath()) {
      CompletionStage<Void> atServer = reads.cancelStream();
      if (atServer != null) {
        return atServer;
      }
      reads.abandon(true);
      become(IDLE);
    } else if (state == CLOSED || !(state.awaitsServer() || awaitsListener)) {
      return link.cancel();
    }
    refuseRequest();
    if (notifications != null) {
      notifications.cancelled();
    }
    stopWaiting();
    resume();
    return CompletableFuture.completedFuture(null);
  }

  /**
   * Keeps the client after its socket has closed if work came with its Terminate, because a direct
   * connection would run that work.
   */
  @Override
  public boolean outlivesSocket() {

    boolean polite = TerminateWatch.endsInTerminate(socket.inbox());
    if (polite) {
      writable();
    }
    return polite;
  }

  @Override
  public boolean canTell() {
    ServerProtocol linked = link.protocol();
    return linked == null ? reads.canTell() : linked.canTellClient();
  }

  @Override
  public void end(CloseCause why) {
    stopWaiting();
    ClientState last = state;
    become(CLOSED);
    connection.proxy().cancels.withdraw(key);

    if (notifications != null) {
      notifications.end();
    }
    reads.end();
    session.end();
    link.clientLeft(last, why.reason() == CloseReason.CLIENT_CLOSE_REQUEST);
    usage.leave(this);
    membership.pool().leave();
  }

  @Override
  public @Nullable Runnable overdue(Timeouts.Cache cache, long now) {
    Timeouts timeouts = cache.of(membership.pool(), connection.user);
    if (notifications != null && notifications.pendingFor(now) >= 0) {
      return overdueForListener(notifications, timeouts, now);
    } else if (state.awaitsServer()) {
      return overdueInQueue(timeouts, now);
    } else if (state.isOnReadPath()) {
      return reads.overdue(timeouts, now);
    } else if (socket.hasEnded()) {
      // What looked like a Terminate may have been the middle of a message that will never end.
      return socket.inbox().isReadable() && link.isUnderWay()
          ? null
          : () -> connection.close(CloseReason.CLIENT_EOF.closeCause().silent());
    } else if (link.protocol() != null) {
      return link.overdue(timeouts, now);
    }
    CloseReason timeout =
        state == IDLE ? timeouts.whileUnlinked(session.lazy, now - requestAt, now) : null;
    return timeout == null ? null : () -> connection.close(timeout);
  }

  private @Nullable Runnable overdueForListener(
      ClientNotifications awaited, Timeouts timeouts, long now) {
    if (link.protocol() != null && awaited.hasWaitedEnough(now)) {
      return () -> connection.attempt(awaited::stopWaiting);
    }
    return awaited.pendingFor(now) > timeouts.waiting()
        ? () -> connection.closeAfterWait(CloseReason.QUERY_WAIT_TIMEOUT, membership.pool())
        : null;
  }

  private @Nullable Runnable overdueInQueue(Timeouts timeouts, long now) {
    long waited = now - waitingSince() - reads.awayNanos();
    CloseReason timeout = timeouts.inQueue(waited);
    if (timeout != null) {
      return () -> connection.closeAfterWait(timeout, membership.pool());
    }
    return !toldOfQueue && waited > timeouts.notice() ? this::tellOfQueue : null;
  }

  private void tellOfQueue() {
    if (state == QUEUED) {
      toldOfQueue = true;
      QUEUED_NOTICE.write(socket.buffer());
      socket.flush();
    }
  }

  /** How long this client may wait for a server; zero is for ever. */
  Duration queryWaitTimeout() {
    return connection
        .proxy()
        .config()
        .get(Settings.QUERY_WAIT_TIMEOUT, membership.pool().settings().database(), connection.user);
  }

  public ClientConnection connection() {
    return connection;
  }

  public byte[] key() {
    return key;
  }

  @Override
  public SocketView view() {
    return connection.view(
        state.shown(),
        requestAt,
        isWaiting() ? usage.presentWait(nanoTime()) : 0,
        state.isOnReadPath() ? reads.serverId() : link.serverId(),
        usage.givenName(),
        session.statementCount());
  }
}
