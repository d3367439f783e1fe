package io.pgfleet.protocol;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElseGet;

import io.netty.buffer.ByteBuf;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.MessageSink;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Owns a client's settings, and what the client has been told of them. The settings only ever
 * change to those of the server connection that the client is using.
 */
final class ClientSettings {
  /** The parameters that the client asked for at startup, to which RESET returns. */
  private final Parameters startup;

  private Parameters current;

  /** The settings from before the present transaction. */
  private Parameters committed;

  /** The reported settings that the present transaction has changed, with their earlier values. */
  private @Nullable Map<String, String> undo;

  /** Whether the client may have changed a setting that the node could not identify. */
  private boolean incomplete;

  private boolean toldHotStandby;

  /** The changes that have been withheld: each name, with the value that the client last heard. */
  private @Nullable Map<String, String> withheld;

  ClientSettings(Parameters current, Parameters startup) {
    this.current = current;
    committed = current;
    this.startup = startup;
  }

  Parameters current() {
    return current;
  }

  Parameters startup() {
    return startup;
  }

  Parameters committed() {
    return committed;
  }

  boolean hasUncommittedChanges() {
    return undo != null;
  }

  /** Keeps the present settings, to return to them if the next transaction is lost. */
  void commit() {
    committed = current;
    undo = null;
  }

  /** Returns to the settings from before a lost transaction, and tells the client of them. */
  void rollBack(MessageSink client) {
    if (undo != null) {
      undo.forEach((name, value) -> Backend.parameterStatus(client.buffer(), name, value));
    }
    current = committed;
    undo = null;
    withheld = null;
  }

  boolean isIncomplete() {
    return incomplete;
  }

  void setIncomplete(boolean value) {
    incomplete = value;
  }

  boolean wasToldHotStandby() {
    return toldHotStandby;
  }

  void toldAtLogin(Map<String, String> reported) {
    toldHotStandby = "on".equals(reported.get(ServerParameters.HOT_STANDBY));
  }

  /** Records that the server has been given these values, and adopts its spelling of them. */
  void applied(ServerParameters server, Parameters values) {
    server.assume(values);
    current = server.tracked();
  }

  /**
   * Takes the settings that a state query has found. A reset setting has the server's default, but
   * the client must get its startup value.
   *
   * @param listed the changed settings that {@code pg_settings} lists
   * @param named the settings that had to be asked for by name
   * @param defaults what RESET gives for those
   * @param mayBeReset tells a reset setting from one that was set to its default explicitly
   */
  void found(
      ServerParameters server,
      Map<String, String> listed,
      Map<String, String> named,
      Map<String, String> defaults,
      Predicate<String> mayBeReset) {
    Map<String, String> values = new HashMap<>(named);
    values.remove(SettingsSql.AUTHORIZATION, server.loginUser());
    if (!values.containsKey(SettingsSql.AUTHORIZATION)) {
      // Taking on an authorization drops the role, so beside one even the default must be set.
      values.remove(SettingsSql.ROLE, defaults.get(SettingsSql.ROLE));
    }
    values.remove(SessionStateQuery.TIMEOUT, defaults.get(SessionStateQuery.TIMEOUT));
    values.putAll(listed);
    server.assume(Parameters.of(values));
    Map<String, String> restored = new HashMap<>(startup.values());
    restored
        .keySet()
        .removeIf(
            name ->
                named.containsKey(name)
                    ? !named.get(name).equals(defaults.get(name)) || !mayBeReset.test(name)
                    : listed.containsKey(name)
                        || (server.isReported(name) && !mayBeReset.test(name)));
    current = server.tracked().with(restored);
  }

  /** Takes the body of a ParameterStatus, and returns whether the client may get it now. */
  boolean reported(ServerParameters server, ByteBuf body, boolean forClient, boolean withhold) {
    String name = Frames.readRaw(body);
    String before = server.reported().getOrDefault(name, "");
    if (server.report(name, Frames.readRaw(body))) {
      current = server.tracked();
    }
    if (name.equals(ServerParameters.HOT_STANDBY)) {
      return false;
    }
    if (forClient) {
      undo = requireNonNullElseGet(undo, LinkedHashMap::new);
      undo.putIfAbsent(name, before);
    }
    if (withhold) {
      withheld = requireNonNullElseGet(withheld, LinkedHashMap::new);
      withheld.putIfAbsent(name, before);
    }
    return forClient && !withhold;
  }

  /** Sends the withheld changes and the news of a promotion, before each ReadyForQuery. */
  void tell(ServerParameters server, MessageSink client) {
    if (toldHotStandby != server.isHotStandby()) {
      toldHotStandby = server.isHotStandby();
      Backend.parameterStatus(
          client.buffer(), ServerParameters.HOT_STANDBY, toldHotStandby ? "on" : "off");
    }
    if (withheld != null) {
      withheld.forEach(
          (name, heard) -> {
            String value = requireNonNull(server.reported().get(name));
            if (!value.equals(heard)) {
              Backend.parameterStatus(client.buffer(), name, value);
            }
          });
      withheld = null;
    }
  }

  void forgetWithheld() {
    withheld = null;
  }
}
