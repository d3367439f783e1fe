package io.pgfleet.proxy;

import static java.util.Objects.requireNonNull;

import io.netty.channel.unix.PeerCredentials;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.wire.Report;
import java.io.IOException;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** A client's connection through all of its phases, with the one place where it ends. */
final class Guest implements Duplex.Party {
  /** How much is read ahead from a client that cannot be served yet. */
  static final int READ_AHEAD = 64 << 10;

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
    if (duplex.isHoarding()) {
      dismiss(
          "out of memory for messages: all clients may have a quarter of the heap's size unread");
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
      dismiss(
          cause == null || cause instanceof IOException
              ? "client unexpected eof"
              : "TLS error: " + Journal.cause(cause),
          null);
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
