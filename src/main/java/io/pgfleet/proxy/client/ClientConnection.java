package io.pgfleet.proxy.client;

import static java.util.Objects.requireNonNull;

import io.netty.channel.unix.PeerCredentials;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.memory.Area;
import io.pgfleet.memory.Charge;
import io.pgfleet.memory.MemoryAccount;
import io.pgfleet.memory.MemoryHolder;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.net.ConnectionLabel;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.net.Failures;
import io.pgfleet.net.Sockets;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Pool;
import io.pgfleet.proxy.server.Replication;
import io.pgfleet.proxy.server.SocketView;
import io.pgfleet.wire.ErrorOrNotice;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** A client's connection through all of its phases, with the one place where it ends. */
public final class ClientConnection implements BufferedSocket.Handler {
  /** How much is read ahead from a client that cannot be served yet. */
  public static final int READ_AHEAD = 64 << 10;

  /** About what any connection takes of the heap. */
  private static final int FIXED_BYTES = 4096;

  public final MemoryHolder memory = new MemoryHolder(MemoryAccount.NODE, this::evictSoon);
  private final Charge held = new Charge(memory, Area.HEAP);
  public final ClientLoop loop;
  public final BufferedSocket socket;
  public final long id;
  public final long connectedAt;
  public String database = "(nodb)";
  public String user = "(nouser)";
  public Replication replication = Replication.NONE;

  private final long connectedAtMillis = System.currentTimeMillis();
  private @Nullable InetSocketAddress remote;
  private final int pid;
  private @Nullable ClientPhase phase;
  private boolean counted;
  private boolean gone;

  public ClientConnection(ClientLoop loop, BufferedSocket socket) {
    this.loop = loop;
    this.socket = socket;
    connectedAt = loop.nanoTime();
    id = loop.proxy.nextConnectionId();
    remote = socket.remote();
    PeerCredentials peer = Sockets.peer(socket.channel);
    pid = peer == null ? 0 : peer.pid();
    socket.handTo(this);
    socket.chargeTo(memory);
    chargeHeap(0);
  }

  /** Sets how much heap the client's phase keeps, beyond each connection's fixed charge. */
  public void chargeHeap(long bytes) {
    held.set(gone ? 0 : FIXED_BYTES + bytes);
  }

  /** Frees the memory that the connection can do without. */
  void shed() {
    if (!gone) {
      phase().shed();
      socket.compact();
    }
  }

  @Override
  public void memoryIsShort() {
    loop.memory.relieve();
  }

  private void evictSoon(Area area) {
    loop.memory.evictSoon(() -> evict(area));
  }

  private void evict(Area area) {
    long before = memory.size(area);
    shed();
    if (memory.size(area) <= before / 2 || before < MemoryAccount.LARGE_BYTES) {
      memory.cancelEviction();
      return;
    }
    close(
        CloseReason.OUT_OF_MEMORY.because(
            "this client holds %d KiB, among the most of any, and the pooler has %d MiB of %s for all of them"
                .formatted(
                    memory.size(area) >> 10,
                    memory.account().limit(area) >> 20,
                    area == Area.HEAP ? "heap" : "network buffers")));
    socket.channel.close();
    socket.inbox().skipBytes(socket.inbox().readableBytes());
    socket.tidy();
  }

  public ProxyContext proxy() {
    return loop.proxy;
  }

  public ClientPhase phase() {
    return requireNonNull(phase);
  }

  public void enter(ClientPhase next) {
    phase = next;
  }

  public boolean isGone() {
    return gone;
  }

  public @Nullable InetSocketAddress remote() {
    return remote;
  }

  /** Replaces the client's address with the one that its load balancer reported. */
  public void relayedFrom(InetSocketAddress client) {
    remote = client;
  }

  /** Counts the client as logged in; if it is one too many, dismisses it and gives false. */
  public boolean countIn(@Nullable Database entry, boolean exempt) {
    CloseReason objection =
        proxy().clientLimits.enter(proxy().config(), entry, database, user, exempt);
    counted = objection == null;
    if (objection != null) {
      close(objection.closeCause());
    }
    loop.loggingIn.remove(this);
    return counted;
  }

  @Override
  public void readable() {
    if (!gone) {
      phase().readable();
    }

    if (gone) {
      socket.inbox().skipBytes(socket.inbox().readableBytes());
    }
  }

  @Override
  public void writable() {
    if (!gone) {
      phase().writable();
    }
  }

  @Override
  public void closed(@Nullable Throwable cause) {
    if (!gone && !phase().outlivesSocket()) {
      close(Failures.lossOfClient(cause).silent());
    }
    chargeHeap(socket.inbox().readableBytes());
  }

  @Override
  public void drained() {
    if (!gone) {
      phase().drained();
    }
  }

  @Override
  public void broke(CloseCause why) {
    close(why);
  }

  /** Runs a step outside a read of this socket, and closes the connection if it fails. */
  public void attempt(Runnable step) {
    try {
      step.run();
    } catch (RuntimeException | OutOfMemoryError e) {
      close(Failures.of(e));
    }
  }

  /** Keeps reading from the client only while less than {@link #READ_AHEAD} is buffered. */
  public void readAhead() {
    socket.setReading(socket.inbox().readableBytes() < READ_AHEAD);
  }

  /** Closes the connection. Every way of ending it but {@link #closeQuietly} calls this method. */
  public void close(CloseCause why) {
    ErrorOrNotice report = why.report();
    if (gone) {
      return;
    }
    gone = true;
    chargeHeap(0);
    Config config = proxy().config();
    ConnectionLog.closing(config, this::label, why.text(), connectedAtMillis);
    proxy().disconnectCounters.count("client", why.reason(), !counted, report != null);
    if (report != null && phase().canTell()) {
      report.withSeverity("FATAL").write(socket.buffer());
      if (config.get(Settings.LOG_POOLER_ERRORS)) {
        ConnectionLog.LOG.warn("{} pooler error: {}", label(), report.message());
      }
    }
    phase().end(why);
    loop.connections.remove(this);
    loop.loggingIn.remove(this);
    if (counted) {
      proxy().clientLimits.leave(database, user);
    }
    socket.setReading(true);
    socket.close();
  }

  public void close(CloseReason reason) {
    close(reason.closeCause());
  }

  /** Closes a client whose wait has timed out, with an error that gives its pool's counts. */
  public void closeAfterWait(CloseReason timeout, Pool pool) {
    CloseCause why = timeout.closeCause();
    close(why.telling(why.error().withDetail(pool.describe())));
  }

  /** Ends a connection that was never a session, without a line in the log. */
  public void closeQuietly() {
    gone = true;
    chargeHeap(0);
    loop.connections.remove(this);
    loop.loggingIn.remove(this);
    socket.close();
  }

  public String address() {
    return remote != null
        ? ConnectionLog.address(remote)
        : "unix(" + pid + "):" + proxy().config().get(Settings.LISTEN_PORT);
  }

  public ConnectionLabel label() {
    return new ConnectionLabel('C', id, database, user, address(), () -> phase().application());
  }

  public SocketView view(
      String state, long requestAt, long waitNanos, long link, String application, int statements) {
    return new SocketView(
        false,
        id,
        user,
        database,
        replication.toString(),
        state,
        remote,
        socket.local(),
        proxy().config().get(Settings.LISTEN_PORT),
        connectedAtMillis,
        SocketView.epochMillis(requestAt),
        waitNanos,
        false,
        link,
        pid,
        SocketView.tlsOf(socket),
        application,
        statements,
        socket.inbox().readableBytes());
  }
}
