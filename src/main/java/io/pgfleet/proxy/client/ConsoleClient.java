package io.pgfleet.proxy.client;

import io.netty.buffer.ByteBuf;
import io.pgfleet.common.Version;
import io.pgfleet.config.AuthType;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.proxy.server.SocketView;
import io.pgfleet.proxy.server.StartupParameters;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.Message;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A client of the {@code pgbouncer} database. It sends simple queries, one at a time. */
public final class ConsoleClient implements ClientPhase {
  private static final int MAX_QUERY_BYTES = 8 << 20;
  private static final int MAX_CLIENTS = 1000;
  private static final Map<String, String> PARAMETERS =
      Map.of(
          "server_version",
          Version.PGBOUNCER + "/bouncer",
          "client_encoding",
          "UTF8",
          "server_encoding",
          "UTF8",
          "DateStyle",
          "ISO",
          "TimeZone",
          "GMT",
          "standard_conforming_strings",
          "on",
          "is_superuser",
          "on");

  private final ClientConnection connection;
  private final boolean ownUser;
  private final String application;
  private boolean answering;
  private long requestAt;

  private ConsoleClient(ClientConnection connection, boolean ownUser, String application) {
    this.connection = connection;
    this.ownUser = ownUser;
    requestAt = connection.connectedAt;
    this.application = application;
  }

  public static void admit(
      ClientConnection connection, boolean ownUser, StartupParameters startup) {
    ConsoleClient client = new ConsoleClient(connection, ownUser, startup.application());
    if (client.role() == null) {
      connection.close(CloseReason.LOGIN_REFUSED.saying("not allowed"));
    } else if (connection.proxy().clientLimits.ofDatabase(Database.CONSOLE) >= MAX_CLIENTS
        && !ownUser) {
      connection.close(
          CloseReason.LIMIT_REACHED.saying(
              "too many console clients: the limit is " + MAX_CLIENTS));
    } else if (connection.countIn(null, ownUser)) {
      connection.enter(client);
      connection.chargeHeap(client.application.length());
      ByteBuf out = connection.socket.buffer();
      Backend.authentication(out, Backend.AUTH_OK, new byte[0]);
      PARAMETERS.forEach((name, value) -> Backend.parameterStatus(out, name, value));
      Backend.keyData(out, new byte[8]);
      client.ready();
    }
  }

  /** Returns the client's rights. Each command asks, so that a reload takes them at once. */
  private ConsoleHandler.@Nullable Role role() {
    Config config = connection.proxy().config();
    if (ownUser || config.get(Settings.ADMIN_USERS).contains(connection.user)) {
      return ConsoleHandler.Role.ADMIN;
    }
    return config.get(Settings.STATS_USERS).contains(connection.user)
            || config.get(Settings.AUTH_TYPE) == AuthType.ANY
        ? ConsoleHandler.Role.STATS
        : null;
  }

  @Override
  public void readable() {
    boolean busy = answering || !connection.socket.isWritable();
    connection.socket.setReading(
        !busy || connection.socket.inbox().readableBytes() < ClientConnection.READ_AHEAD);
    Message message = busy ? null : Frames.take(connection.socket.inbox(), MAX_QUERY_BYTES);
    if (message == null) {
      return;
    }
    ConsoleHandler.Role role = role();
    if (message.type() == Frontend.TERMINATE) {
      connection.close(CloseReason.CLIENT_CLOSE_REQUEST.closeCause().silent());
    } else if (message.type() != Frontend.QUERY) {
      connection.close(
          CloseReason.PROTOCOL_VIOLATION.saying(
              "extended query protocol not supported by admin console"));
    } else if (role == null) {
      connection.close(CloseReason.LOGIN_REFUSED.saying("not allowed"));
    } else {
      answering = true;
      // The text is copied a few times on its way to an answer.
      connection.chargeHeap(application.length() + 4L * message.body().readableBytes());
      connection.proxy().consoleQueries.increment();
      requestAt = connection.loop.nanoTime();
      connection
          .proxy()
          .host
          .console()
          .answer(Frames.readText(message.body()), connection.user, role, connection.address())
          .thenAcceptAsync(this::answered, connection.loop);
    }
  }

  private void answered(byte[] messages) {
    answering = false;
    connection.chargeHeap(application.length());
    requestAt = connection.loop.nanoTime();
    if (!connection.isGone()) {
      connection.socket.buffer().writeBytes(messages);
      ready();
    }
  }

  private void ready() {
    Backend.ready(connection.socket.buffer(), Backend.IDLE);
    connection.socket.flush();
    connection.socket.deliver();
  }

  @Override
  public void writable() {
    connection.socket.deliver();
  }

  @Override
  public @Nullable Runnable overdue(Timeouts.Cache timeouts, long now) {
    return null;
  }

  @Override
  public SocketView view() {
    return connection.view("idle", requestAt, 0, 0, application, 0);
  }
}
