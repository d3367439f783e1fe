package io.pgfleet.proxy;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.AuthType;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.Message;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A client of the {@code pgbouncer} database. It sends simple queries, one at a time. */
final class ConsoleClient implements Phase {
  private static final int MOST_QUERY_BYTES = 8 << 20;
  private static final int MOST_CLIENTS = 1000;
  private static final Map<String, String> PARAMETERS =
      Map.of(
          "server_version",
          "1.25.2/bouncer",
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

  private final Guest guest;
  private final boolean ownUser;
  private final String application;
  private boolean answering;
  private long requestAt = System.nanoTime();

  private ConsoleClient(Guest guest, boolean ownUser, String application) {
    this.guest = guest;
    this.ownUser = ownUser;
    this.application = application;
  }

  static void admit(Guest guest, boolean ownUser, Greeting greeting) {
    ConsoleClient client =
        new ConsoleClient(
            guest,
            ownUser,
            Frames.text(greeting.parameters().getOrDefault("application_name", "")));
    if (client.role() == null) {
      guest.dismiss("not allowed");
    } else if (guest.proxy().headcount().ofDatabase(Database.CONSOLE) >= MOST_CLIENTS && !ownUser) {
      guest.dismiss("too many console clients: the limit is " + MOST_CLIENTS);
    } else if (guest.takeSeat(null, ownUser)) {
      guest.enter(client);
      guest.hold(client.application.length());
      ByteBuf out = guest.duplex.buffer();
      Backend.authentication(out, Backend.AUTH_OK, new byte[0]);
      PARAMETERS.forEach((name, value) -> Backend.parameterStatus(out, name, value));
      Backend.keyData(out, new byte[8]);
      client.ready();
    }
  }

  /** Asked for each command, so that a reload takes rights away at once. */
  private Desk.@Nullable Role role() {
    Config config = guest.proxy().config();
    if (ownUser || config.get(Settings.ADMIN_USERS).contains(guest.user)) {
      return Desk.Role.ADMIN;
    }
    return config.get(Settings.STATS_USERS).contains(guest.user)
            || config.get(Settings.AUTH_TYPE) == AuthType.ANY
        ? Desk.Role.STATS
        : null;
  }

  @Override
  public void readable() {
    boolean busy = answering || !guest.duplex.isWritable();
    guest.duplex.read(!busy || guest.duplex.inbox().readableBytes() < Guest.READ_AHEAD);
    Message message = busy ? null : Frames.take(guest.duplex.inbox(), MOST_QUERY_BYTES);
    if (message == null) {
      return;
    }
    Desk.Role role = role();
    if (message.type() == Frontend.TERMINATE) {
      guest.dismiss("client close request", null);
    } else if (message.type() != Frontend.QUERY) {
      guest.dismiss("extended query protocol not supported by admin console");
    } else if (role == null) {
      guest.dismiss("not allowed");
    } else {
      answering = true;
      // The text is copied a few times on its way to an answer.
      guest.hold(application.length() + 4L * message.body().readableBytes());
      guest.proxy().consoleQueries.increment();
      requestAt = System.nanoTime();
      guest
          .proxy()
          .desk()
          .answer(Frames.readText(message.body()), guest.user, role)
          .thenAcceptAsync(this::answered, guest.listener);
    }
  }

  private void answered(byte[] messages) {
    answering = false;
    guest.hold(application.length());
    requestAt = System.nanoTime();
    if (!guest.isGone()) {
      guest.duplex.buffer().writeBytes(messages);
      ready();
    }
  }

  private void ready() {
    Backend.ready(guest.duplex.buffer(), Backend.IDLE);
    guest.duplex.flush();
    guest.duplex.deliver();
  }

  @Override
  public void writable() {
    guest.duplex.deliver();
  }

  @Override
  public @Nullable Runnable overdue(Timeouts.Cache timeouts, long now) {
    return null;
  }

  @Override
  public SocketView view() {
    return guest.view("idle", requestAt, 0, 0, application, 0);
  }
}
