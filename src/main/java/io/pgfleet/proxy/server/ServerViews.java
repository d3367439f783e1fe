package io.pgfleet.proxy.server;

import io.pgfleet.net.BufferedSocket;
import io.pgfleet.pool.Pool;
import io.pgfleet.protocol.ServerProtocol;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** A server connection's row of {@code SHOW SERVERS}. */
final class ServerViews {
  private ServerViews() {}

  static SocketView of(
      ServerConnection server,
      String state,
      long usedAt,
      @Nullable ServerHolder holder,
      @Nullable BufferedSocket socket,
      @Nullable ServerProtocol protocol) {
    Pool pool = server.lane().pool();
    InetAddress ip = server.address().ip();
    return new SocketView(
        true,
        server.id,
        pool.key().user(),
        pool.key().database(),
        (server.openRequest.owner() instanceof ReplicationClient owner
                ? owner.startup().replication()
                : Replication.NONE)
            .toString(),
        state,
        ip == null ? null : new InetSocketAddress(ip, server.address().port()),
        socket == null ? null : socket.local(),
        server.address().port(),
        server.connectedAtMillis,
        SocketViews.epochMillis(usedAt),
        0,
        server.dueCloseCause() != null,
        holder == null ? 0 : holder.clientId(),
        server.pid(),
        SocketViews.tls(socket),
        protocol == null ? "" : SocketViews.application(protocol.parameters().tracked()),
        protocol == null ? 0 : protocol.statementCount(),
        0);
  }
}
