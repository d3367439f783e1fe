package io.pgfleet.proxy.login;

import io.netty.buffer.ByteBuf;
import io.netty.handler.ssl.SslHandler;
import io.pgfleet.config.Settings;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.net.Failures;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.proxy.client.ClientConnection;
import io.pgfleet.proxy.server.LoadedConfig;
import io.pgfleet.proxy.server.StartupParameters;
import io.pgfleet.tls.ClientTls;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ProtocolException;
import io.pgfleet.wire.StartupPacket;
import org.jspecify.annotations.Nullable;

/** The first phase of a client connection: TLS, then a startup or a cancel request. */
final class StartupPhase extends LoginPhase {
  /** The first byte of a TLS handshake, with which no message of a legal length starts. */
  private static final byte TLS_RECORD = 0x16;

  /** How the connection came. */
  enum Origin {
    DIRECT,
    /** The connection came through a load balancer, with a PROXY header. */
    BALANCER,
    /**
     * From the balancers' network with no header, as one of {@code [peers]} forwards a cancel
     * request. Such a request is judged by its key alone, and nothing else is taken.
     */
    PEER
  }

  private final Origin origin;

  private final BufferedSocket socket;
  private boolean tlsAsked;
  private boolean gssAsked;
  private boolean direct;
  private @Nullable ClientTls tls;
  private boolean cancelling;

  StartupPhase(ClientConnection connection, Origin origin) {
    super(connection);
    this.origin = origin;
    socket = connection.socket;
  }

  @Override
  public void readable() {
    ByteBuf in = socket.inbox();
    if (cancelling) {
      in.skipBytes(in.readableBytes());
      return;
    }
    if (!tlsAsked && !gssAsked && in.isReadable() && in.getByte(in.readerIndex()) == TLS_RECORD) {
      direct = true;
      tlsAsked = true;
      if (!encrypt()) {
        connection.close(
            CloseReason.TLS_ERROR.saying("direct TLS, and client_tls_sslmode is disable").silent());
      }
      return;
    }
    if (ProxyHeaderDecoder.isAtHeader(in)) {
      connection.close(CloseReason.PROXY_HEADER.saying(whyNoHeader()));
      return;
    }
    StartupPacket opening = StartupPacket.take(in);
    if (opening == null) {
      return;
    }
    if (direct
        && !ClientTls.PROTOCOL.equals(
            socket.channel.pipeline().get(SslHandler.class).applicationProtocol())) {
      connection.close(
          CloseReason.TLS_ERROR.saying("direct TLS needs the ALPN protocol \"postgresql\""));
      return;
    }
    if (opening instanceof StartupPacket.Startup message) {
      start(message);
    } else if (opening instanceof StartupPacket.Cancel cancel) {
      cancelling = true;
      connection
          .proxy()
          .cancels
          .receive(cancel.key(), connection.loop)
          .whenCompleteAsync((done, failure) -> connection.closeQuietly(), connection.loop);
    } else {
      negotiate(opening instanceof StartupPacket.TlsRequest, in);
    }
  }

  private String whyNoHeader() {
    return origin == Origin.DIRECT && !tlsAsked && !gssAsked
        ? "a PROXY header from an address that is not in proxy_protocol_networks"
        : "a PROXY header that is not at the start of the connection";
  }

  private void negotiate(boolean forTls, ByteBuf in) {
    if (tls != null || (forTls ? tlsAsked : gssAsked)) {
      throw new ProtocolException("encryption was asked for twice");
    }
    if (in.isReadable()) {
      // Whoever sent it could not have known our answer, and may sit between us and the client.
      throw new ProtocolException("received unencrypted data after SSL request");
    }
    tlsAsked |= forTls;
    gssAsked |= !forTls;
    boolean offered =
        forTls && connection.remote() != null && connection.proxy().loaded().clientTls() != null;
    socket.buffer().writeByte(offered ? 'S' : 'N');
    socket.flush();
    if (offered && !encrypt()) {
      connection.close(
          CloseReason.TLS_ERROR.saying("TLS was turned off during the handshake").silent());
    }
  }

  private boolean encrypt() {
    ClientTls offered =
        connection.remote() == null ? null : connection.proxy().loaded().clientTls();
    tls = offered;
    if (offered != null) {
      socket
          .encrypt(offered.newHandler(socket.channel.alloc(), connection.proxy().derivation))
          .addListener(
              handshake -> {
                if (!handshake.isSuccess()) {
                  connection.close(Failures.ofHandshake(handshake.cause()).silent());
                }
              });
    }
    return offered != null;
  }

  private void start(StartupPacket.Startup message) {
    if (origin == Origin.PEER) {
      connection.close(ProxyHeaderPhase.MISSING);
      return;
    }
    LoadedConfig loaded = connection.proxy().loaded();
    if (tls == null
        && connection.remote() != null
        && loaded.config().get(Settings.CLIENT_TLS_SSLMODE).required()) {
      throw new ProtocolException("SSL required");
    }
    StartupParameters startup =
        StartupParameters.read(
            message, loaded.config(), loaded.access().users()::contains, connection.address());
    connection.chargeHeap(startup.bytes());
    connection.database = startup.database();
    connection.user = startup.user();
    connection.replication = startup.replication();
    if (message.version() > StartupPacket.PROTOCOL_3_2 || !startup.extensions().isEmpty()) {
      Backend.negotiateVersion(
          socket.buffer(),
          Math.min(message.version(), StartupPacket.PROTOCOL_3_2),
          startup.extensions());
    }
    ClientLogin login =
        new ClientLogin(connection, loaded, startup, tls == null ? null : tls.certificate());
    connection.enter(login);
    login.begin();
  }

  @Override
  public boolean outlivesSocket() {
    if (cancelling || (!tlsAsked && !socket.inbox().isReadable())) {
      // A health check that only opens the port is not worth a line in the log.
      connection.closeQuietly();
    }
    return connection.isGone();
  }

  @Override
  public boolean isLoggingIn() {
    return !cancelling;
  }
}
