package io.pgfleet.proxy.server;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.net.BufferedSocket;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.tls.Handshake;
import io.pgfleet.wire.Frames;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A client or server connection at one moment, for the console. Times are epoch milliseconds.
 *
 * @param remote null for a Unix socket
 * @param link the id of the connection that it is linked to; 0 for none
 * @param buffered bytes read and not yet passed on
 */
public record SocketView(
    boolean server,
    long id,
    String user,
    String database,
    String replication,
    String state,
    @Nullable InetSocketAddress remote,
    @Nullable InetSocketAddress local,
    int socketPort,
    long connectedAt,
    long requestAt,
    long waitNanos,
    boolean closeNeeded,
    long link,
    int pid,
    String tls,
    String application,
    int statements,
    int buffered) {
  /** Describes the connections that made a pause or a push give up. */
  public static String blocking(List<SocketView> clients) {
    return "switch_timeout passed, waiting for "
        + (clients.isEmpty()
            ? "server connections to close"
            : clients.size()
                + " clients: "
                + clients.stream()
                    .limit(10)
                    .map(
                        client ->
                            "id %d (%s/%s@%s \"%s\")"
                                .formatted(
                                    client.id,
                                    client.database,
                                    client.user,
                                    client.remote == null
                                        ? "unix"
                                        : ConnectionLog.address(client.remote),
                                    client.application))
                    .collect(Collectors.joining(", ")));
  }

  public static long epochMillis(long nanoTime) {
    return System.currentTimeMillis() - TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - nanoTime);
  }

  public static String applicationOf(Parameters parameters) {
    return Frames.text(requireNonNullElse(parameters.get("application_name"), ""));
  }

  public static String tlsOf(@Nullable BufferedSocket socket) {
    Handshake handshake = socket == null ? null : socket.handshake();
    return handshake == null ? "" : handshake.describe();
  }
}
