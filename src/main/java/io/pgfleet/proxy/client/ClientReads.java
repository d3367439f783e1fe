package io.pgfleet.proxy.client;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.pgfleet.catalog.CatalogWatch;
import io.pgfleet.catalog.Reach;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.StandbyRoutes;
import io.pgfleet.pool.Waiter;
import io.pgfleet.protocol.ClientSession;
import io.pgfleet.protocol.PlainRead;
import io.pgfleet.protocol.PlainReadClient;
import io.pgfleet.proxy.server.PoolServers;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.stats.ApplicationTotals;
import io.pgfleet.stats.ReadEvent;
import io.pgfleet.stats.ReadVerdict;
import io.pgfleet.stats.StayReason;
import io.pgfleet.wire.MessageSink;
import java.util.concurrent.CompletionStage;
import org.jspecify.annotations.Nullable;

/** One client's present request, if that is a plain read, from the queue to its reply. */
final class ClientReads implements PlainReadClient {

  /** The SQLSTATE with which {@code transaction_timeout} ends a connection. */
  private static final String TRANSACTION_TIMEOUT = "25P04";

  /** The SQLSTATE with which a standby ends a connection that is in the way of its replay. */
  private static final String RECOVERY_CONFLICT = "40001";

  /** How the present request may be run. */
  private enum RequestKind {
    ORDINARY,
    PLAIN,
    /** The read has been taken back from a batch, and is not put behind another read again. */
    TAKEN_BACK,
    /** The read has been taken back, and has also had its one retry. */
    RETRIED
  }

  /** A database on the server, and the user who reads it. The host may change in a switchover. */
  private record Place(String database, String user) {
    static Place of(ServerConnection server) {
      return new Place(
          server.openRequest.settings().database().serverName(), server.lane().pool().key().user());
    }
  }

  final PooledClient client;
  private final ClientSession session;
  private final PoolMembership membership;
  private final PlainRead read;
  private RequestKind kind = RequestKind.ORDINARY;
  private @Nullable ReadBatch batch;
  private java.util.concurrent.@Nullable Future<?> pause;
  private @Nullable LostServerCheck lost;
  private long sentAt;
  private long awayNanos;

  /** The client's standby read, or null until its pool first has standbys. */
  private @Nullable StandbyRead standby;

  /** Whether the request is plain by its text, and the catalog could not judge it. */
  private boolean awaitsCatalog;

  /** Where the last read of the client's lazy transaction was sent. */
  private @Nullable Place lastReadAt;

  ClientReads(PooledClient client, ClientSession session, PoolMembership membership) {
    this.client = client;
    this.session = session;
    this.membership = membership;
    read = new PlainRead(session);
  }

  @Override
  public PlainRead read() {
    return read;
  }

  BufferedSocket socket() {
    return client.connection().socket;
  }

  @Override
  public ByteBuf request() {
    return socket().inbox();
  }

  @Override
  public MessageSink sink() {
    return socket();
  }

  Parameters parameters() {
    return session.parameters();
  }

  /** Returns the reads of a waiting client, or null if the waiter is not a client. */
  static @Nullable ClientReads of(Waiter waiter) {
    return waiter instanceof PooledClient pooled
        ? pooled.reads
        : waiter instanceof StandbyRead read ? read.reads : null;
  }

  private boolean isOnStandby() {
    return client.state().isOnStandby();
  }

  Waiter waiter() {
    return isOnStandby() ? requireNonNull(standby) : client;
  }

  /** Sends the request towards a standby if it may go there, and returns whether it did. */
  boolean tryStandby(long now) {
    StandbyRoutes routes = membership.pool().standbyRoutes();
    if (routes == null
        || kind != RequestKind.PLAIN
        || awaitsCatalog
        || awaitsIsolation(now)
        || !isFreeOfTransaction(now)) {
      return false;
    }
    if (standby == null) {
      standby = new StandbyRead(client, now);
    }
    StayReason reason = standby.begin(routes, now);

    if (reason != null) {
      membership.lane().counters().reads.count(reason);
    }
    return reason == null;
  }

  void goToPrimary(StayReason reason, long now) {

    membership.lane().counters().reads.count(reason);
    if (membership.isInRightPool()) {
      client.connection().attempt(() -> client.queue(now));
    } else {
      startOver(now);
    }
  }

  /** Treats the request as a new one, because a reload has forced another user since it arrived. */
  private void startOver(long now) {
    client.unlinked(now);
    client.resume(now);
  }

  /** Whether the server has those of the client's settings that cannot go with the read. */
  boolean fitsSettingsOf(ServerConnection server) {
    return server.preparation.isReadyFor(session, request());
  }

  /**
   * Decides how the request in the client's buffer may run. It returns false if more of the request
   * should be waited for.
   */
  boolean tryClassify(boolean listens, long now) {
    Pool pool = membership.pool();
    kind = RequestKind.ORDINARY;
    awayNanos = 0;
    awaitsCatalog = false;
    if (!PoolServers.readSettings(pool).usesPlainReads() && pool.standbyRoutes() == null) {
      return true;
    }
    ReadVerdict verdict =
        read.examine(request(), PoolServers.of(pool).relaySettings(pool.settings()));
    if (verdict == ReadVerdict.PLAIN && (listens || client.link.isClosingGracefully())) {
      verdict = ReadVerdict.CLIENT_STATE;
    }
    if (verdict == ReadVerdict.PLAIN) {
      CatalogWatch watch = PoolServers.of(pool).catalog();
      Reach reach = read.reachIn(watch == null ? null : watch.current(now));
      // Reads that standbys serve would otherwise never bring a check about.
      awaitsCatalog =
          reach.hasUnknownName()
              || (watch != null && pool.standbyRoutes() != null && watch.claimBeforeUse(now));
      verdict = awaitsCatalog ? verdict : reach.verdict();
    }
    if (verdict == ReadVerdict.PLAIN) {
      kind = RequestKind.PLAIN;
    } else if (verdict != null && verdict != ReadVerdict.NO_READ) {
      membership.lane().counters().reads.count(verdict);
    }
    return verdict != null;
  }

  /** Whether the server connection must check the catalog before the read can be judged. */
  boolean needsCatalog(ServerConnection server) {
    return awaitsCatalog
        && (reachOn(server, client.nanoTime()).hasUnknownName()
            || membership.pool().standbyRoutes() != null);
  }

  private Reach reachOn(ServerConnection server, long now) {
    return read.reachIn(server.catalog.watch.current(now));
  }

  /**
   * Whether the read is plain by this server's catalog, and its transaction lets it stand alone.
   */
  boolean isPlainByCatalogOf(ServerConnection server, long now) {
    Reach reach = reachOn(server, now);
    return reach.verdict() == ReadVerdict.PLAIN
        && (!session.lazy.isOpen() || (mayReadLazily(reach, now) && !hasReadElsewhere(server)));
  }

  /** Whether the read is outside any transaction, or may run as if it were. */
  private boolean isFreeOfTransaction(long now) {
    CatalogWatch watch = PoolServers.of(membership.pool()).catalog();
    return !session.lazy.isOpen()
        || mayReadLazily(read.reachIn(watch == null ? null : watch.current(now)), now);
  }

  private boolean mayReadLazily(Reach reach, long now) {
    Pool pool = membership.pool();
    return PoolServers.readSettings(pool).lazy()
        && !reach.readsTransactionTime()
        && session.lazy.mayRead(PoolServers.of(pool).isolation.current(now));
  }

  /** Whether the read must go to the primary, whose connection then asks for the default level. */
  private boolean awaitsIsolation(long now) {
    return session.lazy.usesServerDefault()
        && PoolServers.of(membership.pool()).isolation.isDue(now);
  }

  /**
   * Whether a reload has led a lazy transaction to another database or user since its last read.
   */
  boolean hasReadElsewhere(ServerConnection server) {
    return session.lazy.hasRead() && !Place.of(server).equals(lastReadAt);
  }

  /** Judges a read that awaited the catalog, and says whether it now waits for a standby. */
  boolean movesToStandby(ServerConnection server, long now) {
    if (!awaitsCatalog) {
      return false;
    }
    awaitsCatalog = false;
    ReadVerdict verdict = reachOn(server, now).verdict();
    if (verdict != ReadVerdict.PLAIN) {
      kind = RequestKind.ORDINARY;
      membership.lane().counters().reads.count(verdict);
    }
    return tryStandby(now);
  }

  /** Whether the request should run as a plain read on this server connection. */
  boolean suits(ServerConnection server, long now) {
    return isPlainFor(server, now)
        && (PoolServers.readSettings(membership.pool()).retries()
            || server.lane().hasWaiters()
            || session.lazy.isOpen());
  }

  boolean mayFollow(ServerConnection server, long now) {
    return kind == RequestKind.PLAIN
        && (isOnStandby() ? requireNonNull(standby).mayUse(server) : isPlainFor(server, now));
  }

  /**
   * Whether the read is plain on this server. After a promotion it is not, because only an ordinary
   * link tells the client of the change.
   */
  private boolean isPlainFor(ServerConnection server, long now) {
    return kind != RequestKind.ORDINARY
        && isPlainByCatalogOf(server, now)
        && read.knowsRole(server.protocol().parameters().isHotStandby())
        && PoolServers.readSettings(membership.pool()).usesPlainReads();
  }

  /** Records that the read has left the queue to follow another read on that one's connection. */
  void follows(long now) {
    if (isOnStandby()) {
      requireNonNull(standby).sent(now);
    } else {
      client.usage.served(client.usage.presentWait(now), now);
    }
  }

  void sent(ReadBatch in, long now) {
    batch = in;
    awaitsCatalog = false;
    lastReadAt = session.lazy.isOpen() ? Place.of(in.server()) : null;
    sentAt = now;
    client.become(isOnStandby() ? ClientState.STANDBY_READING : ClientState.READING);
  }

  /** Finishes an answered read, and returns whether the client has more work waiting. */
  boolean answered(long nanos, long now) {
    batch = null;
    kind = RequestKind.ORDINARY;

    ApplicationTotals totals = client.usage.totals();
    totals.transactions += session.lazy.isOpen() ? 0 : 1;
    totals.held += nanos;
    client.unlinked(now);
    socket().tidy();
    return request().isReadable() || client.link.isClosingGracefully() || !socket().isReading();
  }

  void ranFor(long nanos) {
    client.usage.totals().held += nanos;
  }

  void takeBack() {
    kind = kind == RequestKind.PLAIN ? RequestKind.TAKEN_BACK : kind;
    requeue();
  }

  /**
   * Runs the request again without treating it as a plain read. The primary may answer what a
   * standby could not.
   */
  void runOrdinarily() {
    kind = isOnStandby() ? RequestKind.TAKEN_BACK : RequestKind.ORDINARY;
    requeue();
  }

  private void requeue() {
    batch = null;
    pause = null;
    long now = client.nanoTime();
    if (isOnStandby()) {
      goToPrimary(StayReason.TROUBLE, now);
    } else if (membership.isInRightPool()) {
      awayNanos += now - sentAt;
      client.waitAgain();
    } else {
      startOver(now);
    }
  }

  /** Returns how long the request was out of the primary's queue before it was put back. */
  long awayNanos() {
    return awayNanos;
  }

  /**
   * Runs the read again if that is safe, and otherwise closes the client.
   *
   * @param repeatable whether the client has had none of the reply
   * @param ranNanos how long the server was at this read
   */
  void serverLost(ServerConnection server, CloseCause why, boolean repeatable, long ranNanos) {
    batch = null;
    client.become(isOnStandby() ? ClientState.STANDBY_LOST : ClientState.READ_LOST);
    String code = why.error().code();
    boolean retries =
        isOnStandby()
            || (repeatable
                && kind != RequestKind.RETRIED
                && PoolServers.readSettings(membership.pool()).retries());
    if (!retries || code.equals(TRANSACTION_TIMEOUT)) {
      client.connection().close(why);
    } else if (ranNanos <= LostServerCheck.BRIEF_NANOS || code.equals(RECOVERY_CONFLICT)) {
      retry();
    } else {
      // The primary replaces a standby that is silent.
      boolean onStandby = isOnStandby();
      lost =
          LostServerCheck.begin(
              server,
              onStandby ? LostServerCheck.SILENCE : client.queryWaitTimeout(),
              fate -> {
                lost = null;
                if (fate == LostServerCheck.Fate.REPLACED
                    || (onStandby && fate == LostServerCheck.Fate.UNKNOWN)) {
                  retry();
                } else {
                  client.connection().close(why);
                }
              });
    }
  }

  private void retry() {
    if (isOnStandby()) {
      takeBack();
      return;
    }
    kind = RequestKind.RETRIED;
    membership.lane().counters().reads.count(ReadEvent.RETRIED);
    pause = client.connection().loop.after(LostServerCheck.PAUSE, this::requeue);
  }

  /** Cancels a read whose reply is being streamed, and returns null for any other read. */
  @Nullable CompletionStage<Void> cancelStream() {
    return batch != null && batch.isStreaming(this) ? batch.server().cancels.cancel() : null;
  }

  /** The client no longer wants the reply. */
  void abandon(boolean cancel) {
    ReadBatch last = batch;
    batch = null;
    if (pause != null) {
      pause.cancel(false);
      pause = null;
    }
    if (lost != null) {
      lost.stop();
      lost = null;
    }
    if (standby != null) {
      standby.stop();
    }
    if (last != null) {
      last.abandon(this, cancel, client.nanoTime());
    }
  }

  /** The client has left. */
  void end() {
    abandon(false);
    if (standby != null) {
      standby.leave();
    }
  }

  void throttleServer() {
    if (batch != null) {
      batch.throttle();
    }
  }

  boolean canTell() {
    return batch == null || batch.canTell(this);
  }

  /** Returns the client's running read, or null if no server is running one. */
  @Nullable ReadBatch running() {
    return batch != null && batch.isRunning(this) ? batch : null;
  }

  /** Returns the id of the server connection that has the read, or 0 if none has. */
  long serverId() {
    return batch == null ? 0 : batch.server().id;
  }

  /** What to do about a timeout that has passed; null if none has. */
  @Nullable Runnable overdue(Timeouts timeouts, long now) {
    if (batch == null) {
      return null;
    }
    batch.server().socket().tick(now);

    CloseReason timeout =
        timeouts.whileReading(batch.isRunning(this) ? batch.runningFor(now) : now - sentAt);
    long timed = sentAt;
    return timeout == null
        ? null
        : () -> {
          if (batch != null && sentAt == timed) {
            client.connection().close(timeout);
          }
        };
  }
}
