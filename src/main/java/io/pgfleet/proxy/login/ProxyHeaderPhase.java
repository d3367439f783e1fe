package io.pgfleet.proxy.login;

import io.netty.buffer.ByteBuf;
import io.pgfleet.common.Causes;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.proxy.client.ClientConnection;
import io.pgfleet.proxy.client.ClientPhase;
import io.pgfleet.proxy.client.Timeouts;
import java.net.InetSocketAddress;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The phase before {@link StartupPhase} in which a balancer says whose connection this is. */
public final class ProxyHeaderPhase extends LoginPhase {
  /**
   * How long the PROXY header may take. A balancer sends it at once, and this allows for a lost
   * packet or two.
   */
  private static final long LIMIT_SECONDS = 5;

  static final CloseCause MISSING =
      CloseReason.PROXY_HEADER.saying(
          "no PROXY header, although this address is in proxy_protocol_networks");

  private final InetSocketAddress balancer;
  private final ProxyHeaderDecoder decoder = new ProxyHeaderDecoder();

  private ProxyHeaderPhase(ClientConnection connection, InetSocketAddress balancer) {
    super(connection);
    this.balancer = balancer;
  }

  /** The first phase of a new connection: this one, if it comes from a balancer. */
  public static ClientPhase ifExpected(ClientConnection connection) {
    InetSocketAddress sender = connection.remote();
    return sender != null
            && connection.proxy().config().get(Settings.PROXY_PROTOCOL_NETWORKS).stream()
                .anyMatch(network -> network.contains(sender.getAddress()))
        ? new ProxyHeaderPhase(connection, sender)
        : new StartupPhase(connection, StartupPhase.Origin.DIRECT);
  }

  @Override
  public void readable() {
    ByteBuf in = connection.socket.inbox();
    if (ProxyHeaderDecoder.isAtHeader(in)) {
      InetSocketAddress client = decode(in);
      if (client != null) {
        connection.relayedFrom(client);
        goOn(StartupPhase.Origin.BALANCER);
      }
    } else if (in.readableBytes() >= ProxyHeaderDecoder.SIGNATURE_BYTES) {
      if (connection.proxy().config().peers().isEmpty()) {
        connection.close(MISSING);
      } else {
        goOn(StartupPhase.Origin.PEER);
      }
    }
  }

  private @Nullable InetSocketAddress decode(ByteBuf in) {
    try {
      return decoder.take(connection.socket.channel.pipeline().firstContext(), in, balancer);
    } catch (Exception e) {
      connection.close(CloseReason.PROXY_HEADER.because(Causes.root(e)));
      return null;
    }
  }

  private void goOn(StartupPhase.Origin origin) {
    connection.enter(new StartupPhase(connection, origin));
    connection.phase().readable();
  }

  @Override
  public boolean outlivesSocket() {
    if (!connection.socket.inbox().isReadable()) {
      // A health check that only opens the port.
      connection.closeQuietly();
    }
    return connection.isGone();
  }

  @Override
  public @Nullable Runnable overdue(Timeouts.Cache timeouts, long now) {
    if (now - connection.connectedAt <= TimeUnit.SECONDS.toNanos(LIMIT_SECONDS)) {
      return super.overdue(timeouts, now);
    }
    return () ->
        connection.close(
            CloseReason.PROXY_HEADER.saying(
                "no whole PROXY header within " + LIMIT_SECONDS + " seconds"));
  }
}
