package io.pgfleet.proxy;

import io.netty.buffer.ByteBuf;
import io.netty.handler.ssl.SslHandler;
import io.pgfleet.config.Causes;
import io.pgfleet.config.Settings;
import io.pgfleet.tls.ClientTls;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Opening;
import io.pgfleet.wire.ProtocolException;
import org.jspecify.annotations.Nullable;

/** The first phase of a client connection: TLS, then a startup or a cancel request. */
final class Reception implements Phase {
  /** The first byte of a TLS handshake, with which no message of a legal length starts. */
  private static final byte TLS_RECORD = 0x16;

  private final Guest guest;
  private final Duplex duplex;
  private boolean tlsAsked;
  private boolean gssAsked;
  private boolean direct;
  private @Nullable ClientTls tls;
  private boolean cancelling;

  Reception(Guest guest) {
    this.guest = guest;
    duplex = guest.duplex;
  }

  @Override
  public void readable() {
    ByteBuf in = duplex.inbox();
    if (cancelling) {
      in.skipBytes(in.readableBytes());
      return;
    }
    if (!tlsAsked && !gssAsked && in.isReadable() && in.getByte(in.readerIndex()) == TLS_RECORD) {
      direct = true;
      tlsAsked = true;
      if (!encrypt()) {
        guest.dismiss("direct TLS, and client_tls_sslmode is disable", null);
      }
      return;
    }
    Opening opening = Opening.take(in);
    if (opening == null) {
      return;
    }
    if (direct
        && !ClientTls.PROTOCOL.equals(
            duplex.channel.pipeline().get(SslHandler.class).applicationProtocol())) {
      throw new ProtocolException("direct TLS needs the ALPN protocol \"postgresql\"");
    }
    if (opening instanceof Opening.Startup startup) {
      start(startup);
    } else if (opening instanceof Opening.Cancel cancel) {
      cancelling = true;
      guest
          .proxy()
          .cancels
          .receive(cancel.key(), guest.listener)
          .whenCompleteAsync((done, failure) -> guest.hangUp(), guest.listener);
    } else {
      negotiate(opening instanceof Opening.TlsRequest, in);
    }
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
    boolean offered = forTls && guest.remote() != null && guest.proxy().setup().clientTls() != null;
    duplex.buffer().writeByte(offered ? 'S' : 'N');
    duplex.flush();
    if (offered && !encrypt()) {
      guest.dismiss("TLS was turned off during the handshake", null);
    }
  }

  private boolean encrypt() {
    ClientTls offered = guest.remote() == null ? null : guest.proxy().setup().clientTls();
    tls = offered;
    if (offered != null) {
      duplex
          .encrypt(offered.newHandler(duplex.channel.alloc(), guest.proxy().derivation))
          .addListener(
              handshake -> {
                if (!handshake.isSuccess()) {
                  guest.dismiss("TLS handshake error: " + Causes.root(handshake.cause()), null);
                }
              });
    }
    return offered != null;
  }

  private void start(Opening.Startup startup) {
    Setup setup = guest.proxy().setup();
    if (tls == null
        && guest.remote() != null
        && setup.config().get(Settings.CLIENT_TLS_SSLMODE).required()) {
      throw new ProtocolException("SSL required");
    }
    Greeting greeting =
        Greeting.read(startup, setup.config(), setup.access().users()::contains, guest.address());
    guest.hold(greeting.bytes());
    guest.database = greeting.database();
    guest.user = greeting.user();
    guest.replication = greeting.replication();
    if (startup.version() > Opening.PROTOCOL_3_2 || !greeting.extensions().isEmpty()) {
      Backend.negotiateVersion(
          duplex.buffer(),
          Math.min(startup.version(), Opening.PROTOCOL_3_2),
          greeting.extensions());
    }
    ClientLogin login =
        new ClientLogin(guest, setup, greeting, tls == null ? null : tls.certificate());
    guest.enter(login);
    login.begin();
  }

  @Override
  public boolean outlivesSocket() {
    if (cancelling || (!tlsAsked && !duplex.inbox().isReadable())) {
      // A health check that only opens the port is not worth a line in the log.
      guest.hangUp();
    }
    return guest.isGone();
  }

  @Override
  public @Nullable Runnable overdue(Timeouts.Cache timeouts, long now) {
    return guest.loginOverdue(timeouts, now);
  }

  @Override
  public SocketView view() {
    return guest.view(cancelling ? "active_cancel_req" : "login");
  }
}
