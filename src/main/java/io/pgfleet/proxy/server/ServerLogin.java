package io.pgfleet.proxy.server;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.pgfleet.auth.ServerAuthenticator;
import io.pgfleet.common.Causes;
import io.pgfleet.config.Database;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.net.Failures;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.Message;
import io.pgfleet.wire.ProtocolException;
import io.pgfleet.wire.StartupPacket;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Logs a connected socket in to PostgreSQL. Exactly one of the outcome's methods is called. */
final class ServerLogin implements BufferedSocket.Handler {
  private static final int MAX_MESSAGE_BYTES = 1 << 20;

  private enum State {
    AUTHENTICATING,
    /** A worker is computing the node's SCRAM answer. */
    DERIVING,
    /** The server has accepted the login, and is sending its parameters. */
    ACCEPTED,
    OVER
  }

  interface Outcome {
    void loggedIn(byte[] key);

    /** {@code refused} says that the server answered, rather than that the network failed. */
    void loginFailed(CloseCause why, boolean refused);
  }

  private final ServerLoop loop;
  private final BufferedSocket socket;
  private final ServerAuthenticator authenticator;
  private final ServerParameters parameters;
  private final Outcome outcome;
  private byte[] key = new byte[8];
  private State state = State.AUTHENTICATING;

  ServerLogin(
      ServerLoop loop,
      BufferedSocket socket,
      ServerAuthenticator authenticator,
      ServerParameters parameters,
      Outcome outcome) {
    this.loop = loop;
    this.socket = socket;
    this.authenticator = authenticator;
    this.parameters = parameters;
    this.outcome = outcome;
  }

  /** The parameters of a startup message, as raw strings. */
  static Map<String, String> startup(
      Database database,
      String user,
      @Nullable StartupParameters replica,
      Map<String, String> liveness) {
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
    startup.putAll(liveness);
    if (replica != null) {
      startup.putAll(replica.parameters());
      startup.put("replication", replica.replication().startupValue);
      startup.put("options", replica.options());
    }
    // Last, so that nothing of the client's can stand in for what was checked.
    startup.put("user", Frames.raw(user));
    startup.put("database", Frames.raw(database.serverName()));
    return startup;
  }

  void start(Map<String, String> startup) {
    socket.handTo(this);
    StartupPacket.writeStartup(socket.buffer(), startup);
    socket.flush();
  }

  @Override
  public void readable() {
    while (state == State.AUTHENTICATING || state == State.ACCEPTED) {
      Message message = Frames.take(socket.inbox(), MAX_MESSAGE_BYTES);
      if (message == null) {
        return;
      }
      take(message.type(), message.body());
    }
  }

  private void take(byte type, ByteBuf body) {
    boolean accepted = state == State.ACCEPTED;
    if (type == Backend.ERROR) {
      ErrorOrNotice report = ErrorOrNotice.read(body);
      // A server that is starting or stopping will soon take us, so its clients wait.
      fail(CloseReason.ofRefusal(report).reporting(report), !report.code().equals("57P03"));
    } else if (type == Backend.AUTHENTICATION && !accepted) {
      authenticate(body.readInt(), ByteBufUtil.getBytes(body));
    } else if (type == Backend.PARAMETER_STATUS
        && accepted
        && parameters.reported().size() < 1000) {
      parameters.report(Frames.readRaw(body), Frames.readRaw(body));
    } else if (type == Backend.KEY_DATA && accepted && body.readableBytes() >= 8) {
      key = ByteBufUtil.getBytes(body);
    } else if (type == Backend.READY && accepted) {
      become(State.OVER);
      outcome.loggedIn(key);
    } else if (type != Backend.NOTICE) {
      throw new ProtocolException("unexpected message from the server at login");
    }
  }

  private void authenticate(int code, byte[] data) {
    if (!authenticator.isCostly(code)) {
      send(authenticator.answer(code, data));
      become(code == Backend.AUTH_OK ? State.ACCEPTED : State.AUTHENTICATING);
      return;
    }
    become(State.DERIVING);
    CompletableFuture.supplyAsync(
            () -> authenticator.answer(code, data), loop.context().serverDerivation)
        .whenCompleteAsync(
            (answer, failure) -> {
              if (failure != null) {
                broke(CloseReason.SERVER_REFUSED.saying(Causes.root(failure)));
              } else if (become(State.AUTHENTICATING)) {
                send(answer);
                socket.deliver();
              }
            },
            loop);
  }

  private void send(byte[] answer) {
    if (answer.length > 0) {
      Frontend.password(socket.buffer(), answer);
      socket.flush();
    }
  }

  @Override
  public void closed(@Nullable Throwable cause) {
    fail(Failures.lossOfServer(cause), false);
  }

  @Override
  public void broke(CloseCause why) {
    fail(why, true);
  }

  void fail(CloseCause why, boolean refused) {
    if (become(State.OVER)) {
      outcome.loginFailed(why, refused);
    }
  }

  /** Changes the state, which no other method does. It returns false once the login has ended. */
  private boolean become(State next) {
    boolean going = state != State.OVER;
    state = going ? next : state;
    return going;
  }
}
