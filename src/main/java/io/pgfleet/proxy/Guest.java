package io.pgfleet.proxy;

import static java.util.Objects.requireNonNull;

import io.netty.channel.unix.PeerCredentials;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.memory.Area;
import io.pgfleet.memory.Charge;
import io.pgfleet.memory.MemoryAccount;
import io.pgfleet.memory.MemoryHolder;
import io.pgfleet.wire.Report;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** A client's connection through all of its phases, with the one place where it ends. */
final class Guest implements Duplex.Party {
  /** How much is read ahead from a client that cannot be served yet. */
  static final int READ_AHEAD = 64 << 10;

  /** About what any connection takes of the heap. */
  private static final int FIXED_BYTES = 4096;

  final MemoryHolder memory = new MemoryHolder(MemoryAccount.NODE, this::evictSoon);
  private final Charge held = new Charge(memory, Area.HEAP);
  final Listener listener;
  final Duplex duplex;
  final long id;
  final long connectedAt = System.nanoTime();
  String database = "(nodb)";
  String user = "(nouser)";
  String replication = "none";

  private final long connectedAtMillis = System.currentTimeMillis();
  private final @Nullable InetSocketAddress remote;
  private final int pid;
  private @Nullable Phase phase;
  private boolean counted;
  private boolean gone;

  Guest(Listener listener, Duplex duplex) {
    this.listener = listener;
    this.duplex = duplex;
    id = listener.proxy.serial.incrementAndGet();
    remote = duplex.remote();
    PeerCredentials peer = Sockets.peer(duplex.channel);
    pid = peer == null ? 0 : peer.pid();
    duplex.handTo(this);
    duplex.chargeTo(memory);
    hold(0);
  }

  /** Says how much its phase keeps on the heap now, beside what any connection does. */
  void hold(long bytes) {
    held.set(gone ? 0 : FIXED_BYTES + bytes);
  }

  /** Drops what it can do without. */
  void shed() {
    if (!gone) {
      phase().shed();
      duplex.compact();
    }
  }

  @Override
  public void memoryIsShort() {
    listener.memory.relieve();
  }

  private void evictSoon(Area area) {
    listener.memory.evictSoon(() -> evict(area));
  }

  private void evict(Area area) {
    long before = memory.size(area);
    shed();
    if (memory.size(area) <= before / 2 || before < MemoryAccount.LARGE_BYTES) {
      memory.reprieve();
      return;
    }
    String reason =
        "%s: this client holds %d KiB, among the most of any, and the pooler has %d MiB of %s for all of them"
            .formatted(
                Journal.OUT_OF_MEMORY,
                memory.size(area) >> 10,
                memory.account().limit(area) >> 20,
                area == Area.HEAP ? "heap" : "network buffers");
    dismiss(reason, Report.of("FATAL", "53200", reason));
    duplex.channel.close();
    duplex.inbox().skipBytes(duplex.inbox().readableBytes());
    duplex.tidy();
  }

  Proxy proxy() {
    return listener.proxy;
  }

  Phase phase() {
    return requireNonNull(phase);
  }

  void enter(Phase next) {
    phase = next;
  }

  boolean isGone() {
    return gone;
  }

  @Nullable InetSocketAddress remote() {
    return remote;
  }

  /** Counts the client as logged in; if it is one too many, dismisses it and gives false. */
  boolean takeSeat(@Nullable Database entry, boolean exempt) {
    String objection = proxy().headcount().enter(proxy().config(), entry, database, user, exempt);
    counted = objection == null;
    if (objection != null) {
      dismiss(objection);
    }
    listener.loggingIn.remove(this);
    return counted;
  }

  @Override
  public void readable() {
    if (!gone) {
      phase().readable();
    }

    if (gone) {
      duplex.inbox().skipBytes(duplex.inbox().readableBytes());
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
      dismiss(Journal.lossOfClient(cause), null);
    }
    hold(duplex.inbox().readableBytes());
  }

  @Override
  public void drained() {
    if (!gone) {
      phase().drained();
    }
  }

  @Override
  public void broke(String reason) {
    dismiss(reason);
  }

  /** Ends the connection, and tells the client why. */
  void dismiss(String reason) {
    dismiss(reason, Report.fatal(reason));
  }

  /** Ends the connection. The reason is for the log, and the report, if any, for the client. */
  void dismiss(String reason, @Nullable Report report) {
    if (gone) {
      return;
    }
    gone = true;
    hold(0);
    Config config = proxy().config();
    Journal.closing(config, this::label, reason, connectedAtMillis);
    proxy().incidents().count("client", reason, !counted, report != null);
    if (report != null && phase().canTell()) {
      report.withSeverity("FATAL").write(duplex.buffer());
      if (config.get(Settings.LOG_POOLER_ERRORS)) {
        Journal.LOG.warn("{} pooler error: {}", label(), report.message());
      }
    }
    phase().end();
    listener.guests.remove(this);
    listener.loggingIn.remove(this);
    if (counted) {
      proxy().headcount().leave(database, user);
    }
    duplex.read(true);
    duplex.close();
  }

  /** Ends a connection that was never a session, without a line in the log. */
  void hangUp() {
    gone = true;
    hold(0);
    listener.guests.remove(this);
    listener.loggingIn.remove(this);
    duplex.close();
  }

  @Nullable Runnable loginOverdue(Timeouts.Cache timeouts, long now) {
    return now - connectedAt > timeouts.of("").login()
        ? () -> dismiss("client_login_timeout")
        : null;
  }

  String address() {
    return remote != null
        ? Journal.address(remote)
        : "unix(" + pid + "):" + proxy().config().get(Settings.LISTEN_PORT);
  }

  String label() {
    return Journal.label('C', id, database, user, address());
  }

  SocketView view(String state) {
    return view(state, connectedAt, 0, 0, "", 0);
  }

  SocketView view(
      String state, long requestAt, long waitNanos, long link, String application, int statements) {
    return new SocketView(
        false,
        id,
        user,
        database,
        replication,
        state,
        remote,
        duplex.local(),
        proxy().config().get(Settings.LISTEN_PORT),
        connectedAtMillis,
        SocketView.epochMillis(requestAt),
        waitNanos,
        false,
        link,
        pid,
        SocketView.tls(duplex),
        application,
        statements,
        duplex.inbox().readableBytes());
  }
}
