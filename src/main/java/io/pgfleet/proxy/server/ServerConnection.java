package io.pgfleet.proxy.server;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Target;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.net.ChannelMove;
import io.pgfleet.net.ConnectionLabel;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.net.Failures;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.PoolSettings;
import io.pgfleet.pool.Slot;
import io.pgfleet.protocol.ServerProtocol;
import io.pgfleet.stats.ApplicationKey;
import io.pgfleet.tls.ServerTls;
import io.pgfleet.wire.ErrorOrNotice;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A server connection: opened, lent to one holder at a time, and closed. */
public final class ServerConnection extends Slot implements BufferedSocket.Handler {

  private enum State {
    OPENING,
    FREE,
    /** The connection is moving between two loops, and neither may act on its events. */
    MOVING,
    /** Running a query of ours. */
    QUERYING,
    RELAYING,
    /** No client wants the connection, which is kept until a cancel request for it has arrived. */
    CANCELLING,
    CLOSING
  }

  /** How far the connection has shown that it works. It only ever moves down this list. */
  enum Maturity {
    /** The pool does not count on the connection yet. */
    UNADMITTED,
    NEW,
    /** The connection has returned to the pool after a login or a query of the node's own. */
    PROVEN,
    /** A client has used the connection. */
    USED
  }

  public final long id;
  public final OpenRequest openRequest;
  public final InternalQueryRunner internalQueries;
  public final CatalogCheck catalog;
  public final ServerPreparation preparation = new ServerPreparation(this);
  public final ServerCleanup cleanup = new ServerCleanup(this);
  public final ServerCancels cancels = new ServerCancels(this);

  /** The application of the client that left in the middle of a request, if one has. */
  public volatile @Nullable ApplicationKey abandonedBy;

  public final LoginParametersCheck loginParametersCheck = new LoginParametersCheck(this);
  public final StandbyIdentity standbyIdentity = new StandbyIdentity(this);

  final ServerContext proxy;
  final ServerTls tls;
  final long connectedAtMillis = System.currentTimeMillis();

  private State state = State.OPENING;
  private Maturity maturity = Maturity.UNADMITTED;
  private @Nullable ServerOpening opening;
  private @Nullable BufferedSocket socket;
  private @Nullable ServerProtocol protocol;
  private @Nullable ServerHolder holder;
  private @Nullable ServerHolder readHolder;
  private byte[] key = new byte[8];

  ServerConnection(ServerContext proxy, OpenRequest order) {
    super(order);
    this.proxy = proxy;
    this.openRequest = order;
    id = proxy.nextConnectionId();
    PoolSettings poolSettings = order.settings();
    tls =
        proxy
            .loaded()
            .serverTls()
            .forMode(
                poolSettings.config().get(Settings.SERVER_TLS_SSLMODE, poolSettings.database()));
    internalQueries = new InternalQueryRunner(this);
    catalog = new CatalogCheck(this);
  }

  /** The one place where the state changes. A connection that is closing stays so. */
  private void become(State next) {
    state = state == State.CLOSING ? state : next;
  }

  private void mature(Maturity next) {
    maturity = next.compareTo(maturity) > 0 ? next : maturity;
  }

  Maturity maturity() {
    return maturity;
  }

  /**
   * Whether the connection has worked before. If a new one fails an internal query, its replacement
   * would only fail too.
   */
  boolean isProven() {
    return maturity.compareTo(Maturity.PROVEN) >= 0;
  }

  public ServerLoop loop() {
    return proxy.loop(lane().index());
  }

  public BufferedSocket socket() {
    return requireNonNull(socket);
  }

  public ServerProtocol protocol() {
    return requireNonNull(protocol);
  }

  byte[] key() {
    return key;
  }

  public boolean has(Parameters parameters) {
    return protocol().parameters().tracked().equals(parameters);
  }

  @Override
  protected void connect() {
    opening = new ServerOpening(this, openRequest, loop(), isBudgeted());
    opening.start();
  }

  void loggedIn(BufferedSocket opened, ServerParameters parameters, byte[] cancelKey) {
    opening = null;
    socket = opened;
    key = cancelKey;
    protocol =
        new ServerProtocol(
            opened,
            PoolServers.of(lane().pool()).relaySettings(openRequest.settings()),
            parameters,
            catalog.watch);
    opened.handTo(this);
    standbyIdentity.ask(
        () -> internalQueries.runConnectQuery(() -> catalog.atLogin(this::admit), () -> {}));
  }

  private void admit() {
    LoginParametersCache.LoginParameters loginParameters =
        LoginParametersCache.LoginParameters.of(protocol().parameters());
    Target target = openRequest.settings().target();
    // The last health check may be from before a restart in another role.
    if (target.writes()
        && !lane().pool().isOfStandby()
        && !target.fits(loginParameters.isStandby(), loginParameters.isReadOnly())) {
      close(CloseReason.SERVER_READ_ONLY.closeCause());
      return;
    }
    loginParametersCheck.loggedIn(loginParameters);
    mature(Maturity.NEW);
    become(State.FREE);
    opened(pid());
  }

  void loginFailed(@Nullable BufferedSocket opened, CloseCause why, boolean refused) {
    opening = null;
    socket = opened;
    become(State.CLOSING);
    ErrorOrNotice report = why.error();
    if (!report.code().equals(ErrorOrNotice.PROTOCOL_VIOLATION)) {
      ConnectionLog.LOG.warn(
          "{} server login failed: {} {}", label(), report.severity(), report.message());
    }
    record(
        openRequest.owner() != null && refused
            ? why.logging(CloseReason.SERVER_REFUSED.text())
            : why);
    failed(why, refused);
    withdraw();
    if (opened == null || !opened.channel.isActive()) {
      ended();
    } else {
      opened.handTo(this);
      ServerCloser.idle(opened, loop(), false);
    }
  }

  /** Sets the connection's holder, which is null if the holder leaves during an internal query. */
  public void heldBy(@Nullable ServerHolder next) {
    assert loop().isCurrent();
    holder = next;
  }

  public boolean isHeldBy(ServerHolder other) {
    return other.equals(holder);
  }

  void beginQuery() {
    assert loop().isCurrent();
    become(State.QUERYING);
    socket().flush();
  }

  /** Starts passing the server's messages to the holder. */
  public void beginRelay() {
    assert loop().isCurrent();
    mature(Maturity.USED);
    become(State.RELAYING);
  }

  @Override
  public void readable() {
    ByteBuf in = socket().inbox();
    switch (state) {
      case MOVING -> {}
      case CLOSING -> in.skipBytes(in.readableBytes());
      case RELAYING -> requireNonNull(holder).fromServer(in);
      default -> readOwnReplies(in);
    }
  }

  /** Returns the holder that runs this connection's plain reads, which is made only once. */
  public ServerHolder readHolder(Function<ServerConnection, ServerHolder> create) {
    if (readHolder == null) {
      readHolder = create.apply(this);
    }
    return readHolder;
  }

  private void readOwnReplies(ByteBuf in) {
    protocol().fromServer(in, proxy.nanoTime());
    if (closeIfLeaving() || state != State.QUERYING || !protocol().isQuiet()) {
      return;
    }
    if (protocol().isQuietOutsideTransaction()) {
      internalQueries.end(true);
    } else {
      close(CloseReason.UNCLEAN.saying("a query of the pooler's own left a transaction open"));
    }
  }

  /**
   * Closes the connection if the server has sent a fatal error, and returns whether it did. The
   * holder decides whether its client gets that error.
   */
  public boolean closeIfLeaving() {
    ErrorOrNotice fatalError = protocol().fatalError();
    if (fatalError != null) {
      close(
          fatalError.code().equals(ErrorOrNotice.READ_ONLY) && !fatalError.isFatal()
              ? CloseReason.SERVER_READ_ONLY.closeCause()
              : Failures.crash(fatalError.message()).silent());
    }
    return fatalError != null;
  }

  @Override
  public void writable() {
    if (state == State.RELAYING) {
      requireNonNull(holder).resumeClient();
    }
  }

  @Override
  public void memoryIsShort() {
    if (state != State.MOVING) {
      loop().relieveMemory();
    }
  }

  /** Whether the pool wants the connection back from a client that has had its turn. */
  public boolean isWanted() {
    return isWantedBack();
  }

  /** Releases a connection that a client's login only borrowed. */
  public void releaseUnused(long now) {
    unused();
    release(now);
  }

  /** Goes back to the pool, once it is clean and no cancel request can hit its next client. */
  public void release(long now) {
    assert loop().isCurrent();
    holder = null;
    protocol().unlink(now);
    socket().chargeTo(null);
    socket().setReading(true);
    loginParametersCheck.notePromotion();
    if (cancels.inFlight() > 0) {
      become(State.CANCELLING);
    } else if (cleanup.cleanOrStartTask(now)) {
      mature(Maturity.PROVEN);
      become(State.FREE);
      lane().release(this, now);
    }
  }

  public void release() {
    release(proxy.nanoTime());
  }

  void cancelLanded() {
    if (state == State.CANCELLING) {
      release();
    } else {
      writable();
    }
  }

  @Override
  protected void moveTo(int to, Runnable arrived) {
    become(State.MOVING);
    ChannelMove.start(
        socket().channel,
        proxy.loop(to).eventLoop(),
        open -> {
          become(State.FREE);
          // What happened on the way is this loop's to deal with.
          if (socket().inbox().isReadable()) {
            socket().deliver();
          }
          if (!open) {
            closed(null);
          }
          arrived.run();
        });
  }

  /** Closes the connection before its holder has used it. The holder then gets another. */
  void replace(CloseCause why) {
    // A proven connection that ends in an internal query counts as unused, so its holder queues
    // again.
    mature(Maturity.PROVEN);
    become(State.QUERYING);
    close(why);
  }

  boolean isClosing() {
    return state == State.CLOSING;
  }

  @Override
  public void close(CloseCause why) {
    end(why, true);
  }

  @Override
  public void broke(CloseCause why) {
    close(why);
  }

  @Override
  protected void sever(CloseCause why) {
    end(
        why.telling(
            ErrorOrNotice.of("FATAL", "57P01", "terminating connection because " + why.text())),
        false);
    if (socket != null) {
      socket.channel.close();
    }
  }

  /**
   * Closes the connection. Every way of ending it but a failed login calls this method. With {@code
   * cancel}, a running query is stopped, and otherwise it may finish.
   */
  public void end(CloseCause why, boolean cancel) {
    assert loop().isCurrent();
    if (state == State.CLOSING) {
      return;
    }
    if (opening != null) {
      opening.abort(why);
      return;
    }
    boolean untouched = state == State.QUERYING && isProven();
    become(State.CLOSING);
    record(why);
    if (protocol().hasFailedScrub()) {
      PoolServers.of(lane().pool()).scrubFailed(proxy.nanoTime());
    }
    if (maturity == Maturity.UNADMITTED) {
      failed(why.telling(why.error()), false);
    }
    withdraw();
    ServerHolder last = holder;
    holder = null;
    if (last != null) {
      last.serverLost(why, untouched);
    }
    protocol().unlink(proxy.nanoTime());
    socket().chargeTo(null);

    cancels.dropPostponed();
    internalQueries.end(false);
    if (protocol().isWorking() && protocol().fatalError() == null) {
      ServerCloser.working(
          socket(),
          loop(),
          protocol().canTellServer(),
          cancel ? () -> CancelRequest.send(this) : null);
    } else {
      ServerCloser.idle(socket(), loop(), protocol().canTellServer());
    }
  }

  private void record(CloseCause why) {
    ConnectionLog.closing(proxy.config(), this::label, why.text(), connectedAtMillis);
    proxy.disconnectCounters.count("server", why.reason(), maturity == Maturity.UNADMITTED, false);
  }

  @Override
  public void closed(@Nullable Throwable cause) {
    if (state == State.MOVING) {
      return;
    }
    if (!loop().eventLoop().inEventLoop()) {
      loop().execute(() -> closed(cause));
      return;
    }
    close(Failures.lossOfServer(cause));
    ended();
  }

  /** Whether it is still doing the work of a client that has left. */
  public boolean isFinishing() {
    return state == State.CLOSING && protocol != null && protocol.isWorking();
  }

  /** How long its client's transaction has run. Another thread may be a moment behind. */
  public long transactionNanos(long now) {
    ServerHolder present = holder;
    return state != State.RELAYING || present == null ? 0 : present.transactionNanos(now);
  }

  /** Another thread may be a moment behind. */
  public boolean isIdleInTransaction(long now) {
    ServerProtocol spoken = protocol;
    return state == State.RELAYING && spoken != null && spoken.timing().idleInTransaction(now) > 0;
  }

  public int pid() {
    return ByteBuffer.wrap(key).getInt();
  }

  ConnectionLabel label() {
    return ConnectionLabel.ofServer(id, lane().pool().key(), address());
  }

  public SocketView view() {
    ServerHolder held = holder;
    long now = proxy.nanoTime();
    State present = state;
    String name =
        switch (present) {
          case OPENING -> "new";
          case FREE, MOVING ->
              now - idleSince() > lane().pool().settings().checkDelay() ? "used" : "idle";
          case QUERYING ->
              maturity == Maturity.UNADMITTED ? "new" : held == null ? "tested" : "active";
          case RELAYING -> "active";
          case CANCELLING -> "being_canceled";
          case CLOSING -> "closing";
        };
    InetAddress ip = address().ip();
    BufferedSocket open = socket;
    ServerProtocol spoken = protocol;
    Pool.Key pool = lane().pool().key();
    Replication replication =
        openRequest.owner() instanceof ReplicationClient owner
            ? owner.startup().replication()
            : Replication.NONE;
    return new SocketView(
        true,
        id,
        pool.user(),
        pool.database(),
        replication.toString(),
        name,
        ip == null ? null : new InetSocketAddress(ip, address().port()),
        open == null ? null : open.local(),
        address().port(),
        connectedAtMillis,
        SocketView.epochMillis(present == State.FREE ? idleSince() : now),
        0,
        dueCloseCause() != null,
        held == null ? 0 : held.clientId(),
        pid(),
        SocketView.tlsOf(open),
        spoken == null ? "" : SocketView.applicationOf(spoken.parameters().tracked()),
        spoken == null ? 0 : spoken.statementCount(),
        0);
  }
}
