package io.pgfleet.proxy;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Address;
import io.pgfleet.wire.Opening;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One cancel request, on a connection of its own that needs no slot. */
final class CancelCall implements Duplex.Party {
  private final CompletableFuture<Boolean> landed = new CompletableFuture<>();
  private final byte[] key;
  private @Nullable Duplex duplex;

  private CancelCall(byte[] key) {
    this.key = key;
  }

  /** Completes on the listener's loop: true when the far end has closed, having acted on it. */
  static CompletableFuture<Boolean> send(Listener listener, Address address, byte[] key) {
    CancelCall call = new CancelCall(key);
    Setup setup = listener.proxy.setup();
    Dial dial =
        new Dial(
            listener,
            address,
            setup.serverTls(),
            call::connected,
            reason -> call.fail(address, reason));
    java.util.concurrent.Future<?> timeout =
        listener.after(
            setup.config().get(Settings.CANCEL_WAIT_TIMEOUT),
            () -> {
              dial.broke("cancel_wait_timeout");
              call.fail(address, "cancel_wait_timeout");
            });
    dial.start();
    return call.landed.whenComplete((result, failure) -> timeout.cancel(false));
  }

  private void connected(Duplex socket) {
    duplex = socket;
    socket.handTo(this);
    Opening.writeCancel(socket.buffer(), key);
    socket.flush();
  }

  private void fail(Address address, String reason) {
    if (landed.complete(false)) {
      Journal.LOG.warn("cancel request to {} closing because: {}", address, reason);
      broke(reason);
    }
  }

  @Override
  public void readable() {
    ByteBuf in = requireNonNull(duplex).inbox();
    in.skipBytes(in.readableBytes());
  }

  @Override
  public void closed(@Nullable Throwable cause) {
    landed.complete(true);
  }

  @Override
  public void broke(String reason) {
    landed.complete(false);
    if (duplex != null) {
      duplex.channel.close();
    }
  }
}
