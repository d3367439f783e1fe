package io.pgfleet.proxy;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.Causes;
import io.pgfleet.config.TlsMode;
import io.pgfleet.endpoint.Address;
import io.pgfleet.tls.ServerTls;
import io.pgfleet.wire.Opening;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Connects to a server or a peer, and agrees on TLS. Exactly one of its callbacks is called. */
final class Dial implements Duplex.Party {
  private final Listener listener;
  private final Address address;
  private final ServerTls tls;
  private final Consumer<Duplex> ready;
  private final Consumer<String> failed;
  private @Nullable Duplex duplex;
  private boolean over;
  private boolean answered;

  /** The one who is given the socket must take it over at once. */
  Dial(
      Listener listener,
      Address address,
      ServerTls tls,
      Consumer<Duplex> ready,
      Consumer<String> failed) {
    this.listener = listener;
    this.address = address;
    this.tls = tls;
    this.ready = ready;
    this.failed = failed;
  }

  void start() {
    listener.connect(
        address, this::connected, failure -> broke("connect failed: " + Causes.root(failure)));
  }

  private void connected(Duplex socket) {
    duplex = socket;
    socket.handTo(this);
    if (over || !socket.channel.isActive()) {
      broke("connect failed");
      socket.close();
    } else if (address.ip() == null || tls.mode() == TlsMode.DISABLE) {
      succeed();
    } else {
      Opening.writeTlsRequest(socket.buffer());
      socket.flush();
    }
  }

  @Override
  public void readable() {
    Duplex socket = requireNonNull(duplex);
    ByteBuf in = socket.inbox();
    if (over || answered || !in.isReadable()) {
      in.skipBytes(in.readableBytes());
      return;
    }
    answered = true;
    byte answer = in.readByte();
    if (in.isReadable() || (answer != 'S' && answer != 'N')) {
      // An error here is not shown, since nothing says that the server wrote it.
      broke(
          answer == 'S'
              ? "received unencrypted data after SSL response"
              : "bad sslreq response from server");
    } else if (answer == 'S') {
      socket
          .encrypt(tls.newHandler(socket.channel.alloc(), address.host(), address.port()))
          .addListener(
              handshake -> {
                if (handshake.isSuccess()) {
                  succeed();
                } else {
                  broke("TLS handshake error: " + Causes.root(handshake.cause()));
                }
              });
    } else if (tls.mode().required()) {
      broke("server refused SSL");
    } else {
      succeed();
    }
  }

  private void succeed() {
    if (!over) {
      over = true;
      ready.accept(requireNonNull(duplex));
    }
  }

  @Override
  public void closed(@Nullable Throwable cause) {
    broke(Journal.lossOfServer(cause));
  }

  /** Gives up, for a reason of ours or of the caller's. */
  @Override
  public void broke(String reason) {
    if (!over) {
      over = true;
      if (duplex != null) {
        duplex.channel.close();
      }
      failed.accept(reason);
    }
  }
}
