package io.pgfleet.proxy.server;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Address;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.tls.ServerTls;
import io.pgfleet.wire.StartupPacket;
import java.util.concurrent.CompletableFuture;
import javax.net.ssl.SSLException;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.jspecify.annotations.Nullable;

/** One cancel request, on a connection of its own that needs no slot. */
public final class CancelRequest implements BufferedSocket.Handler {

  private final CompletableFuture<Boolean> landed = new CompletableFuture<>();
  private final ServerLoop loop;
  private final Address address;
  private final byte[] key;
  private final boolean toPeer;

  private @Nullable ServerConnector connector;
  private @Nullable BufferedSocket socket;

  private CancelRequest(ServerLoop loop, Address address, byte[] key, boolean toPeer) {
    this.loop = loop;
    this.address = address;
    this.key = key;
    this.toPeer = toPeer;
  }

  /** Completes on the listener's loop: true when the far end has closed, having acted on it. */
  static CompletableFuture<Boolean> send(ServerConnection server) {
    return new CancelRequest(server.loop(), server.address(), server.key(), false)
        .start(server.tls);
  }

  /**
   * Forwards a request to a peer. A peer that does not meet the servers' TLS settings gets it in
   * the clear, as PgBouncer always sends it.
   */
  public static CompletableFuture<Boolean> forward(ServerLoop loop, Address address, byte[] key) {
    return new CancelRequest(loop, address, key, true).start(loop.context().loaded().serverTls());
  }

  private CompletableFuture<Boolean> start(ServerTls tls) {
    java.util.concurrent.Future<?> timeout =
        loop.after(
            loop.context().config().get(Settings.CANCEL_WAIT_TIMEOUT),
            () -> {
              requireNonNull(connector).broke(CloseReason.CANCEL_WAIT_TIMEOUT.closeCause());
              fail(CloseReason.CANCEL_WAIT_TIMEOUT.closeCause());
            });
    connect(tls);
    return landed.whenComplete((result, failure) -> timeout.cancel(false));
  }

  private void connect(@Nullable ServerTls tls) {
    connector =
        new ServerConnector(
            loop,
            address,
            tls,
            this::connected,
            reason -> {
              if (toPeer && tls != null && reason.reason() == CloseReason.TLS_ERROR) {
                connect(null);
              } else {
                fail(reason);
              }
            });
    connector.start();
  }

  private void connected(BufferedSocket opened) {
    socket = opened;
    opened.handTo(this);
    StartupPacket.writeCancel(opened.buffer(), key);
    opened.flush();
  }

  private void fail(CloseCause reason) {
    if (landed.complete(false)) {
      ConnectionLog.LOG.warn("cancel request to {} closing because: {}", address, reason.text());
      broke(reason);
    }
  }

  @Override
  public void readable() {
    ByteBuf in = requireNonNull(socket).inbox();
    in.skipBytes(in.readableBytes());
  }

  @Override
  public void closed(@Nullable Throwable cause) {
    if (toPeer && cause != null && !landed.isDone() && isRejectedHandshake(cause)) {
      connect(null);
    } else {
      landed.complete(true);
    }
  }

  /** In TLS 1.3, a peer's demand for a certificate is refused after our side of the handshake. */
  private static boolean isRejectedHandshake(Throwable cause) {
    return ExceptionUtils.indexOfType(cause, SSLException.class) >= 0;
  }

  @Override
  public void broke(CloseCause reason) {
    landed.complete(false);
    if (socket != null) {
      socket.channel.close();
    }
  }
}
