package io.pgfleet.proxy.internal.server;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Address;
import io.pgfleet.pool.internal.CloseReason;
import io.pgfleet.pool.internal.Closure;
import io.pgfleet.proxy.Setup;
import io.pgfleet.proxy.internal.ClientLoop;
import io.pgfleet.proxy.internal.ConnectionLog;
import io.pgfleet.proxy.internal.socket.BufferedSocket;
import io.pgfleet.wire.Opening;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One cancel request, on a connection of its own that needs no slot. */
public final class CancelRequest implements BufferedSocket.Handler {
  private final CompletableFuture<Boolean> landed = new CompletableFuture<>();
  private final byte[] key;
  private @Nullable BufferedSocket socket;

  private CancelRequest(byte[] key) {
    this.key = key;
  }

  /** Completes on the listener's loop: true when the far end has closed, having acted on it. */
  public static CompletableFuture<Boolean> send(ClientLoop loop, Address address, byte[] key) {
    CancelRequest call = new CancelRequest(key);
    Setup setup = loop.proxy.setup();
    ServerConnector connector =
        new ServerConnector(
            loop,
            address,
            setup.serverTls(),
            call::connected,
            reason -> call.fail(address, reason));
    java.util.concurrent.Future<?> timeout =
        loop.after(
            setup.config().get(Settings.CANCEL_WAIT_TIMEOUT),
            () -> {
              connector.broke(CloseReason.CANCEL_WAIT_TIMEOUT.closure());
              call.fail(address, CloseReason.CANCEL_WAIT_TIMEOUT.closure());
            });
    connector.start();
    return call.landed.whenComplete((result, failure) -> timeout.cancel(false));
  }

  private void connected(BufferedSocket opened) {
    socket = opened;
    opened.handTo(this);
    Opening.writeCancel(opened.buffer(), key);
    opened.flush();
  }

  private void fail(Address address, Closure reason) {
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
    landed.complete(true);
  }

  @Override
  public void broke(Closure reason) {
    landed.complete(false);
    if (socket != null) {
      socket.channel.close();
    }
  }
}
