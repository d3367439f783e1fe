package io.pgfleet.proxy.client;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.Settings;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Lane;
import io.pgfleet.pool.Pool;
import io.pgfleet.protocol.ClientSession;
import io.pgfleet.protocol.RelaySettings;
import io.pgfleet.protocol.RequestProgress;
import io.pgfleet.protocol.ServerProtocol;
import io.pgfleet.protocol.SessionStateQuery;
import io.pgfleet.proxy.server.PoolServers;
import io.pgfleet.proxy.server.Replication;
import io.pgfleet.proxy.server.ServerCleanup;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.proxy.server.ServerPreparation;
import io.pgfleet.sql.DatabaseCommand;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.MessageSink;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A client and the server connection that it has, from when the pool gives it one to the release.
 * Each client uses one object for all of its links, so that making one costs no garbage. If the
 * client leaves, the link lasts until the server has been dealt with.
 */
public final class Link implements ServerPreparation.Borrower {
  /** How long a client that keeps its pipeline full may keep a server that others wait for. */
  private static final long TURN_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  private final PooledClient client;
  private final ClientConnection connection;
  private final ClientSession session;
  private final Pins pins;

  private @Nullable ServerConnection server;
  private @Nullable ServerProtocol protocol;
  private PoolMode mode = PoolMode.SESSION;

  /** When the pool gave the client its server connection. */
  private long heldSince;

  private long linkedAt;
  private long repliedAt;

  /** Set once the client is to be closed between transactions, and null before. */
  private @Nullable GracefulClose gracefulClose;

  /** Whether the client has cancelled a request that is still unanswered. */
  private boolean cancelled;

  /** Made when the client first loses a server connection. */
  private @Nullable Recovery recovery;

  /** The client's unanswered commands such as DROP DATABASE, or null until it sends one. */
  private @Nullable DatabaseCommandRuns databaseCommands;

  Link(PooledClient client, ClientConnection connection, ClientSession session) {
    this.client = client;
    this.connection = connection;
    this.session = session;
    pins = new Pins(connection, client.usage);
    repliedAt = connection.loop.nanoTime();
    session.admitDatabaseCommandsBy(this::admit);
  }

  private void end(long now) {
    client.usage.linkEnds(this, now);
    server = null;
    protocol = null;
    cancelled = false;
    if (databaseCommands != null) {
      databaseCommands.endAll();
    }
  }

  private boolean isRelaying() {
    return client.state() == ClientState.RELAYING;
  }

  /** Returns the server's protocol, or null unless the client's requests can reach it. */
  public @Nullable ServerProtocol protocol() {
    return protocol;
  }

  private boolean admit(DatabaseCommand command) {
    if (databaseCommands == null) {
      databaseCommands = new DatabaseCommandRuns(connection.loop, this::resumeClient);
    }
    return databaseCommands.admit(command, server());
  }

  /** Whether a request of the client's is at the server, or is about to be. */
  boolean isUnderWay() {
    return protocol != null
        && (!protocol.isQuiet() || (databaseCommands != null && databaseCommands.isHolding()));
  }

  GracefulClose gracefulClose(CloseCause why) {
    if (gracefulClose == null) {
      gracefulClose = new GracefulClose(why);
    }
    return gracefulClose;
  }

  public boolean isChosenToClose() {
    return gracefulClose != null && gracefulClose.isChosen();
  }

  boolean isClosingGracefully() {
    return gracefulClose != null;
  }

  /** Closes a client whose graceful close is due, and returns whether it did. */
  boolean closeIfDue() {
    if (gracefulClose == null || !gracefulClose.isDue(connection.socket.inbox())) {
      return false;
    }
    connection.close(gracefulClose.why);
    return true;
  }

  /** Returns the later of the given time and the time of the last reply. */
  long lastReplyOr(long other) {
    return repliedAt - other > 0 ? repliedAt : other;
  }

  private ServerConnection server() {
    return requireNonNull(server);
  }

  /** Returns the id of the server connection, or 0 if there is none. */
  long serverId() {
    return server == null ? 0 : server.id;
  }

  @Override
  public long clientId() {
    return connection.id;
  }

  @Override
  public long transactionNanos(long now) {
    ServerConnection linked = server;
    return linked == null ? 0 : linked.protocol().timing().transaction(now);
  }

  /** Returns the server connection, or null if there is none. */
  @Nullable ServerConnection serverOrNull() {
    return server;
  }

  long heldSince() {
    return heldSince;
  }

  /** Begins the link with the server connection that the pool has given the client. */
  void make(ServerConnection given, long now) {
    client.become(ClientState.PREPARING);
    server = given;
    heldSince = now;
    given.heldBy(this);
    given.preparation.start(this, session, now);
  }

  @Override
  public MessageSink corrections() {
    return connection.socket;
  }

  @Override
  public boolean needsCatalog() {
    return client.reads.needsCatalog(server());
  }

  @Override
  public ByteBuf request() {
    return connection.socket.inbox();
  }

  @Override
  public void prepared(Parameters asked, long now) {
    if (client.hasCancelled()) {
      releaseAndResume(now);
    } else if (client.reads.hasReadElsewhere(server())) {
      session.lazy.lose();
      releaseAndResume(now);
    } else if (client.reads.movesToStandby(server(), now)) {
      releaseServer(now);

    } else if (client.reads.suits(server(), now)) {
      ServerConnection given = server();
      end(now);
      ReadBatch.of(given).start(client.reads, now);
    } else {
      Pool pool = server().lane().pool();
      relay(server(), PoolServers.of(pool).relaySettings(pool.settings()), now);
    }
  }

  @Override
  public void rejected(CloseCause why) {
    end(client.nanoTime());
    connection.close(why);
  }

  /** Starts relaying over a server that has the client's parameters. */
  void relay(ServerConnection over, RelaySettings settings, long now) {
    client.become(ClientState.RELAYING);
    heldSince = server == null ? now : heldSince;
    server = over;
    protocol = over.protocol();
    mode = settings.mode();
    linkedAt = now;
    Lane lane = over.lane();
    lane.counters().add(Stat.SERVER_ASSIGNMENTS, 1);
    over.heldBy(this);
    over.beginRelay();
    over.internalQueries.markUsed();
    over.socket().chargeTo(connection.memory);
    if (mode == PoolMode.SESSION || lane.pool().settings().alwaysResets()) {
      over.cleanup.require(ServerCleanup.Task.RESET_QUERY);
    }
    over.protocol().link(session, connection.socket, settings, lane.counters());
    connection.socket.flush();
    client.resume(now);
  }

  /** Passes on what the client has sent, and says why that stopped. */
  RequestProgress fromClient(long now) {
    assert connection.loop.isCurrent();
    ServerConnection linked = server();
    if (linked.protocol().hasRequestBehindScrub()) {
      connection.readAhead();
      return RequestProgress.WAIT_FOR_SERVER;
    }
    // A hold stops every client but a replication stream.
    // Otherwise a client that keeps its server stops only if it must
    // be unpinned, and any other stops when its turn is over and the pool wants the connection.
    boolean keeps = isKept() || linked.protocol().hasUnboundStatement();
    boolean stopAtTransactionEnd =
        (linked.lane().pool().isHeldForRollout() && connection.replication == Replication.NONE)
            || (keeps
                ? reasonToUnpin() != null
                : (now - linkedAt > TURN_NANOS && linked.isWanted()));

    RequestProgress progress;
    try {
      progress = linked.protocol().fromClient(connection.socket.inbox(), stopAtTransactionEnd, now);
    } finally {
      linked.socket().flush();
    }

    if (progress == RequestProgress.WAIT_FOR_SERVER) {
      connection.readAhead();
    } else {
      connection.socket.setReading(linked.socket().isWritable());
    }
    return progress;
  }

  /** Passes on what the server has sent. */
  @Override
  public void fromServer(ByteBuf in) {
    assert connection.loop.isCurrent();
    if (gracefulClose == null) {
      relayReplies(in);
    } else {
      // A driver that reads its last reply and our FATAL error at once does not send again.
      connection.socket.inOneWrite(() -> relayReplies(in));
    }
  }

  private void relayReplies(ByteBuf in) {
    ServerConnection linked = server();
    long now = client.nanoTime();
    repliedAt = now;
    try {
      linked.protocol().fromServer(in, now);
    } finally {
      connection.socket.flush();
    }
    cancelled &= linked.protocol().isWorking();
    if (gracefulClose != null) {
      gracefulClose.replied(linked.protocol().hasRunCommand());
    }
    if (databaseCommands != null && !linked.protocol().isWorking()) {
      databaseCommands.answered();
    }
    if (!linked.closeIfLeaving()) {
      throttleServer();
      linked.cancels.sendPostponed();
      // This passes on further requests, and then ends the link if the transaction is over.
      client.resume(now);
    }
  }

  /** Reads from the server only while the client can be given what it says. */
  void throttleServer() {
    if (isRelaying()) {
      server()
          .socket()
          .setReading(
              connection.socket.isWritable()
                  && !server().protocol().channels().isWaitingBeforeReady());
    }
  }

  /** Resumes passing on the server's replies that had to wait. */
  void readServer() {
    server().socket().deliver();
  }

  @Override
  public void resumeClient() {
    client.resume();
  }

  /** Whether the client keeps the server between transactions. */
  private boolean isKept() {
    return mode == PoolMode.SESSION || !session.pins().isEmpty();
  }

  /** Returns why a pinned client must lose its server after its transaction, or null. */
  @Nullable CloseCause reasonToUnpin() {
    if (server == null || (session.pins().isEmpty() && !server.protocol().hasUnboundStatement())) {
      return null;
    } else if (server.isMisplaced()) {
      return CloseReason.DATABASE_MOVED.closeCause();
    }
    return server.isPaused()
        ? CloseReason.ADMINISTRATOR_COMMAND.saying(
            "terminating connection because the database is paused, and the session holds its server connection")
        : null;
  }

  /** Gives the server back if the client could as well start again on another. */
  void dropIfUntouched(long now) {
    if (isRelaying() && !isKept() && server().protocol().isUntouched()) {
      releaseAndResume(now);
    }
  }

  void releaseIfTransactionEnded(long now) {
    if (!isRelaying() || !server().protocol().isTransactionOver()) {
      return;
    }
    if (server().protocol().mayHaveLeftState()) {
      // A cancel request that is still on its way could hit our question.
      if (server().cancels.inFlight() == 0) {
        querySessionState();
      }
    } else if (!isKept()) {
      releaseAndResume(now);
    }
  }

  private void querySessionState() {
    client.become(ClientState.QUERYING_STATE);
    new SessionStateSync(server(), connection, session, client.usage, this::sessionStateKnown)
        .begin();
  }

  private void sessionStateKnown(SessionStateQuery.Result result) {
    long now = client.nanoTime();
    client.become(ClientState.RELAYING);
    server().beginRelay();
    server().protocol().endStateQuery();
    if (connection.isGone()) {
      releaseServer(now);
      return;
    }
    pins.update(session, server().lane().pool());
    SessionStateSync.announce(client, result);
    if (isKept()) {
      client.resume(now);
    } else {
      releaseAndResume(now);
    }
  }

  /** Returns the server connection to the pool. Waiting clients go before this one. */
  private void releaseAndResume(long now) {
    client.unlinked(now);
    releaseServer(now);
    client.resume(now);
  }

  boolean isRepeating() {
    return recovery != null && recovery.isRepeating();
  }

  private void releaseServer(long now) {
    ServerConnection last = server();
    end(now);
    if (recovery != null) {
      recovery.forgetRepeats();
    }
    if (!session.pins().isEmpty()) {
      last.cleanup.require(ServerCleanup.Task.DISCARD_ALL);
    }
    last.release(now);
  }

  /**
   * Ends the link of a client that has left. If it sent Terminate first, its query may finish;
   * otherwise the query is cancelled.
   */
  void clientLeft(ClientState last, boolean terminated) {
    pins.end();
    if (recovery != null) {
      recovery.stop();
    }
    ServerConnection linked = server;
    if (linked == null) {
      return;
    }
    linked.socket().chargeTo(null);
    if (last == ClientState.PREPARING) {
      linked.heldBy(null);
      end(client.nanoTime());
    } else if (last == ClientState.QUERYING_STATE) {
      return;
    } else if (linked.openRequest.owner() != null) {
      linked.close(CloseReason.REPLICATION_CLIENT_LEFT.closeCause());
    } else if (!linked.protocol().isQuietOutsideTransaction()) {
      linked.abandonedBy = client.usage.application();
      linked.end(CloseReason.CLIENT_LEFT_MID_REQUEST.closeCause(), !terminated);
    } else if (linked.protocol().mayHaveLeftState() && mode != PoolMode.SESSION) {
      querySessionState();
    } else {
      releaseServer(client.nanoTime());
    }
  }

  @Override
  public void serverLost(CloseCause why, boolean untouched) {
    long now = client.nanoTime();
    boolean unused = protocol == null ? untouched : protocol.hasFailedAhead();
    if (connection.isGone()) {
      end(now);
    } else if (unused) {
      tryAnotherServer(now);
    } else {
      Recovery.Loss loss = Recovery.Loss.of(server(), protocol, session, why, now);
      boolean wasCancelled = cancelled;
      endBeforeClose(now);
      recovery = recovery == null ? new Recovery(client) : recovery;
      recovery.begin(loss, wasCancelled);
    }
  }

  /**
   * Unlinks the closing server at once, since the client may be linked to another before it has
   * closed.
   */
  private void endBeforeClose(long now) {
    ServerProtocol closing = server().protocol();
    end(now);
    closing.unlink(now);
  }

  /** Queues the client again, since the connection failed before its request could run. */
  private void tryAnotherServer(long now) {
    if (protocol != null) {
      connection.socket.unread(protocol.loseWork(now).repeat());
      if (cancelled) {
        client.refuseRequest();
      }
    }
    endBeforeClose(now);
    if (client.hasCancelled() || !client.membership.isInRightPool()) {
      client.unlinked(now);
      client.resume(now);
    } else {
      client.waitAgain();
    }
  }

  /** Whether an unanswered request of the client's may have committed. */
  boolean isInDoubt() {
    return protocol != null ? protocol.isInDoubt() : recovery != null && recovery.isInDoubt();
  }

  /** Cancels the running query, and completes when nothing more can come of that. */
  CompletionStage<Void> cancel() {
    assert connection.loop.isCurrent();
    if (databaseCommands != null) {
      // Only a statement that the server has can be cancelled there.
      databaseCommands.stopHolding();
    }
    if (client.state() == ClientState.SERVER_LOST) {
      requireNonNull(recovery).cancel();
    }
    cancelled = protocol != null && protocol.isWorking();
    return isRelaying() ? server().cancels.cancel() : CompletableFuture.completedFuture(null);
  }

  /** What to do about a timeout that has passed, or a server that must go; null if neither. */
  @Nullable Runnable overdue(Timeouts timeouts, long now) {
    ServerConnection linked = server();
    linked.socket().tick(now);
    if (reasonToUnpin() != null && linked.protocol().isBetweenTransactions()) {
      return this::resumeClient;
    }
    CloseReason timeout = timeouts.whileLinked(linked.protocol().timing(), now);
    boolean goes =
        linked.dueCloseCause() != null
            && (linked.openRequest.owner() != null
                || (linked.protocol().isBetweenTransactions()
                    && connection.proxy().config().get(Settings.SERVER_FAST_CLOSE)));
    CloseCause why = timeout != null ? timeout.closeCause() : goes ? linked.dueCloseCause() : null;
    return why == null
        ? null
        : () -> {
          if (linked.isHeldBy(this)) {
            linked.close(why);
          }
        };
  }
}
