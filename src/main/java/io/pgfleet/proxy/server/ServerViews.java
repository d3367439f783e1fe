package io.pgfleet.proxy.server;

import io.pgfleet.net.BufferedSocket;
import io.pgfleet.pool.Pool;
import io.pgfleet.protocol.Conversation;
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
      @Nullable Conversation conversation) {
    Pool pool = server.lane().pool();
    InetAddress ip = server.address().ip();
    return new SocketView(
        true,
        server.id,
        pool.key().user(),
        pool.key().database(),
        (server.order.owner() instanceof ReplicationClient owner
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
        server.dueClosure() != null,
        holder == null ? 0 : holder.clientId(),
        server.pid(),
        SocketViews.tls(socket),
        conversation == null ? "" : SocketViews.application(conversation.parameters().tracked()),
        conversation == null ? 0 : conversation.statementCount(),
        0);
  }
}
