package io.pgfleet.proxy.server;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.pgfleet.common.Causes;
import io.pgfleet.config.TlsMode;
import io.pgfleet.endpoint.Address;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.net.Failures;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.tls.ServerTls;
import io.pgfleet.wire.StartupPacket;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Connects to a server or a peer, and agrees on TLS. Exactly one of its callbacks is called. */
final class ServerConnector implements BufferedSocket.Handler {
  private enum State {
    /** Until the socket is open, and the server has said whether it takes TLS. */
    CONNECTING,
    HANDSHAKING,
    OVER
  }

  private final ServerLoop loop;
  private final Address address;
  private final @Nullable ServerTls tls;
  private final Consumer<BufferedSocket> ready;
  private final Consumer<CloseCause> failed;
  private @Nullable BufferedSocket socket;
  private State state = State.CONNECTING;

  /** The callback that receives the socket must take it over at once. Null settings mean no TLS. */
  ServerConnector(
      ServerLoop loop,
      Address address,
      @Nullable ServerTls tls,
      Consumer<BufferedSocket> ready,
      Consumer<CloseCause> failed) {
    this.loop = loop;
    this.address = address;
    this.tls = tls;
    this.ready = ready;
    this.failed = failed;
  }

  void start() {
    loop.connect(
        address,
        this::connected,
        failure -> broke(CloseReason.CONNECT_FAILED.because(Causes.root(failure))));
  }

  private void connected(BufferedSocket opened) {
    socket = opened;
    opened.handTo(this);
    if (state == State.OVER || !opened.channel.isActive()) {
      broke(CloseReason.CONNECT_FAILED.closeCause());
      opened.close();
    } else if (address.ip() == null || tls == null || tls.mode() == TlsMode.DISABLE) {
      succeed();
    } else {
      StartupPacket.writeTlsRequest(opened.buffer());
      opened.flush();
    }
  }

  @Override
  public void readable() {
    BufferedSocket opened = requireNonNull(socket);
    ByteBuf in = opened.inbox();
    if (state != State.CONNECTING || !in.isReadable()) {
      in.skipBytes(in.readableBytes());
      return;
    }
    state = State.HANDSHAKING;
    byte answer = in.readByte();
    if (in.isReadable() || (answer != 'S' && answer != 'N')) {
      // An error here is not shown, since nothing says that the server wrote it.
      broke(
          CloseReason.TLS_ERROR.saying(
              answer == 'S'
                  ? "received unencrypted data after SSL response"
                  : "bad sslreq response from server"));
    } else if (answer == 'S') {
      opened
          .encrypt(
              requireNonNull(tls)
                  .newHandler(opened.channel.alloc(), address.host(), address.port()))
          .addListener(
              handshake -> {
                if (handshake.isSuccess()) {
                  succeed();
                } else {
                  broke(Failures.ofHandshake(handshake.cause()));
                }
              });
    } else if (requireNonNull(tls).mode().required()) {
      broke(CloseReason.TLS_ERROR.saying("server refused SSL"));
    } else {
      succeed();
    }
  }

  private void succeed() {
    if (state != State.OVER) {
      state = State.OVER;
      ready.accept(requireNonNull(socket));
    }
  }

  @Override
  public void closed(@Nullable Throwable cause) {
    broke(Failures.lossOfServer(cause));
  }

  /** Gives up the attempt, and reports the failure. */
  @Override
  public void broke(CloseCause why) {
    if (state != State.OVER) {
      state = State.OVER;
      if (socket != null) {
        socket.channel.close();
      }
      failed.accept(why);
    }
  }
}
