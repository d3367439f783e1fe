package io.pgfleet.proxy;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.pgfleet.auth.Responder;
import io.pgfleet.config.Causes;
import io.pgfleet.config.Database;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.HealthConnection;
import io.pgfleet.session.ServerParameters;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.Message;
import io.pgfleet.wire.Opening;
import io.pgfleet.wire.ProtocolException;
import io.pgfleet.wire.Report;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Logs a connected socket in to PostgreSQL. Exactly one of the outcome's methods is called. */
final class ServerLogin implements Duplex.Party {
  private static final int MOST_MESSAGE_BYTES = 1 << 20;

  interface Outcome {
    void loggedIn(byte[] key);

    /** {@code refused} says that the server answered, rather than that the network failed. */
    void loginFailed(Report report, boolean refused);
  }

  private final Listener listener;
  private final Duplex duplex;
  private final Responder responder;
  private final ServerParameters parameters;
  private final Outcome outcome;
  private byte[] key = new byte[8];
  private boolean accepted;
  private boolean deriving;
  private boolean over;

  ServerLogin(
      Listener listener,
      Duplex duplex,
      Responder responder,
      ServerParameters parameters,
      Outcome outcome) {
    this.listener = listener;
    this.duplex = duplex;
    this.responder = responder;
    this.parameters = parameters;
    this.outcome = outcome;
  }

  /** The parameters of a startup message, as raw strings. */
  static Map<String, String> startup(
      Database database, String user, @Nullable Greeting replica, boolean watchful) {
    Map<String, String> startup = new LinkedHashMap<>();

    for (Setting<String> setting :
        List.of(
            Settings.CLIENT_ENCODING,
            Settings.DATESTYLE,
            Settings.TIMEZONE,
            Settings.APPLICATION_NAME)) {
      if (!database.values().get(setting).isEmpty()) {
        startup.put(setting.name(), Frames.raw(database.values().get(setting)));
      }
    }
    if (watchful) {
      startup.putAll(HealthConnection.KEEPALIVES);
      startup.put("client_connection_check_interval", "500");
    }
    if (replica != null) {
      startup.putAll(replica.parameters());
      startup.put("replication", replica.replication().equals("logical") ? "database" : "true");
      startup.put("options", replica.options());
    }
    // Last, so that nothing of the client's can stand in for what was checked.
    startup.put("user", Frames.raw(user));
    startup.put("database", Frames.raw(database.serverName()));
    return startup;
  }

  void start(Map<String, String> startup) {
    duplex.handTo(this);
    Opening.writeStartup(duplex.buffer(), startup);
    duplex.flush();
  }

  @Override
  public void readable() {
    while (!over && !deriving) {
      Message message = Frames.take(duplex.inbox(), MOST_MESSAGE_BYTES);
      if (message == null) {
        return;
      }
      take(message.type(), message.body());
    }
  }

  private void take(byte type, ByteBuf body) {
    if (type == Backend.ERROR) {
      Report report = Report.read(body);
      // A server that is starting or stopping will soon take us, so its clients wait.
      fail(report, !report.code().equals("57P03"));
    } else if (type == Backend.AUTHENTICATION && !accepted) {
      authenticate(body.readInt(), ByteBufUtil.getBytes(body));
    } else if (type == Backend.PARAMETER_STATUS
        && accepted
        && parameters.reported().size() < 1000) {
      parameters.report(Frames.readRaw(body), Frames.readRaw(body));
    } else if (type == Backend.KEY_DATA && accepted && body.readableBytes() >= 8) {
      key = ByteBufUtil.getBytes(body);
    } else if (type == Backend.READY && accepted) {
      over = true;
      outcome.loggedIn(key);
    } else if (type != Backend.NOTICE) {
      throw new ProtocolException("unexpected message from the server at login");
    }
  }

  private void authenticate(int code, byte[] data) {
    if (!responder.isCostly(code)) {
      send(responder.answer(code, data));
      accepted = code == Backend.AUTH_OK;
      return;
    }
    deriving = true;
    CompletableFuture.supplyAsync(
            () -> responder.answer(code, data), listener.proxy.serverDerivation)
        .whenCompleteAsync(
            (answer, failure) -> {
              deriving = false;
              if (failure != null) {
                broke(Causes.root(failure));
              } else if (!over) {
                send(answer);
                duplex.deliver();
              }
            },
            listener);
  }

  private void send(byte[] answer) {
    if (answer.length > 0) {
      Frontend.password(duplex.buffer(), answer);
      duplex.flush();
    }
  }

  @Override
  public void closed(@Nullable Throwable cause) {
    fail(Report.fatal(Journal.lossOfServer(cause)), false);
  }

  @Override
  public void broke(String reason) {
    fail(Report.fatal(reason), true);
  }

  void fail(Report report, boolean refused) {
    if (!over) {
      over = true;
      outcome.loginFailed(report, refused);
    }
  }
}
