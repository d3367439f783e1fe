package io.pgfleet.endpoint;

import io.netty.util.NetUtil;
import io.pgfleet.config.HostPort;
import io.vertx.core.net.SocketAddress;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/**
 * One address at which a server listens.
 *
 * @param host the name, address or socket folder as configured
 * @param ip the IP address, or null for a Unix socket
 * @param fallback whether this address is tried only after the name's other addresses have failed
 */
public record Address(String host, @Nullable InetAddress ip, int port, boolean fallback) {
  /** Whether a host names a Unix socket, by its folder or in the abstract namespace. */
  public static boolean isSocket(String host) {
    return host.startsWith("/") || host.startsWith("@");
  }

  /** Returns the socket's path for a port. An abstract socket's path starts with a zero byte. */
  public static String socketPath(String folder, int port) {
    return folder.replaceFirst("^@", "\0") + "/.s.PGSQL." + port;
  }

  public SocketAddress socket() {
    return ip == null
        ? SocketAddress.domainSocketAddress(socketPath(host, port))
        : SocketAddress.inetSocketAddress(new InetSocketAddress(ip, port));
  }

  /** Returns the address and port, so all host names that resolve to them give the same text. */
  @Override
  public String toString() {
    return new HostPort(ip == null ? host : NetUtil.toAddressString(ip), port).toString();
  }
}
