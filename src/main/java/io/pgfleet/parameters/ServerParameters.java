package io.pgfleet.parameters;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.Config;
import io.pgfleet.config.SessionState;
import io.pgfleet.config.Settings;
import io.pgfleet.wire.Backend;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;

/** What a server connection has reported, and the values of the parameters that follow clients. */
public final class ServerParameters {
  private static final Set<String> ALWAYS =
      Set.of(
          "client_encoding",
          "datestyle",
          "timezone",
          "standard_conforming_strings",
          "application_name");

  /**
   * The other parameters that a server reports and a client can set. Under {@code session_state =
   * off} they follow a client that has changed them. Other clients keep each server's own default,
   * so that none undoes a server's read-only mode.
   */
  private static final Set<String> ONCE_CHANGED =
      Set.of(
          SettingsSql.READ_ONLY,
          SettingsSql.AUTHORIZATION,
          "intervalstyle",
          "scram_iterations",
          "search_path");

  public static final String HOT_STANDBY = "in_hot_standby";

  private final Set<String> followed;
  private final Set<String> followedOnceChanged;

  /** The first reported value of each of {@link #followedOnceChanged}. */
  private final Map<String, String> defaults = new HashMap<>();

  private boolean hotStandby;
  private boolean maySetConfig = true;
  private final Map<String, String> reported = new LinkedHashMap<>();
  private Parameters tracked = Parameters.NONE;
  private String loginUser = "";

  public ServerParameters(Config config, SessionState state) {
    followed = followed(config);
    followedOnceChanged = state == SessionState.OFF ? ONCE_CHANGED : Set.of();
  }

  /**
   * Whether a client may give this lower-case name at startup under {@code session_state = off}.
   */
  public static boolean canFollow(String name, Config config) {
    return ONCE_CHANGED.contains(name) || followed(config).contains(name);
  }

  /** The lower-case names of the parameters that follow a client in every mode. */
  private static Set<String> followed(Config config) {
    return Stream.concat(
            ALWAYS.stream(),
            config.get(Settings.TRACK_EXTRA_PARAMETERS).stream()
                .map(name -> name.toLowerCase(Locale.ROOT)))
        .collect(Collectors.toUnmodifiableSet());
  }

  /** Records a ParameterStatus, and returns whether the parameter follows clients. */
  public boolean report(String rawName, String rawValue) {
    reported.put(rawName, rawValue);
    loginUser =
        loginUser.isEmpty() && rawName.equals(SettingsSql.AUTHORIZATION) ? rawValue : loginUser;
    hotStandby = rawName.equals(HOT_STANDBY) ? rawValue.equals("on") : hotStandby;
    String name = rawName.toLowerCase(Locale.ROOT);
    if (followed.contains(name)) {
      tracked = tracked.with(Map.of(name, rawValue));
    } else if (followedOnceChanged.contains(name)) {
      Map<String, String> values = new HashMap<>(tracked.with(Map.of(name, rawValue)).values());
      values.remove(name, defaults.computeIfAbsent(name, first -> rawValue));
      tracked = Parameters.of(values);
    }
    return followed.contains(name) || followedOnceChanged.contains(name);
  }

  /** Every reported value, by the server's spelling of its name. */
  public Map<String, String> reported() {
    return Collections.unmodifiableMap(reported);
  }

  public Parameters tracked() {
    return tracked;
  }

  /** Whether the server last reported being a hot standby. Versions before 14 never report it. */
  public boolean isHotStandby() {
    return hotStandby;
  }

  /** Whether {@link #tracked} shows each change of this setting by the next ReadyForQuery. */
  public boolean isReported(String name) {
    return followed.contains(name) && reported.keySet().stream().anyMatch(name::equalsIgnoreCase);
  }

  /** Whether a raw name has the same bytes for the client, the server and the catalog survey. */
  public boolean hasOneSpelling(String rawName) {
    return StringUtils.isAsciiPrintable(rawName)
        || ("UTF8".equals(reported.get("client_encoding"))
            && "UTF8".equals(reported.get("server_encoding")));
  }

  public String loginUser() {
    return loginUser;
  }

  /** Records that the server was given these values. For reported ones, its own spelling wins. */
  public void assume(Parameters given) {
    Map<String, String> values = new HashMap<>(given.values());
    reported.forEach(
        (rawName, value) -> {
          if (isFollowed(rawName.toLowerCase(Locale.ROOT), given)) {
            values.put(rawName.toLowerCase(Locale.ROOT), value);
          }
        });
    tracked = Parameters.of(values);
  }

  private boolean isFollowed(String name, Parameters client) {
    return followed.contains(name)
        || (followedOnceChanged.contains(name) && client.get(name) != null);
  }

  /** False once the server has refused {@code set_config}, which an administrator can revoke. */
  public boolean maySetConfig() {
    return maySetConfig;
  }

  public void setConfigIsRevoked() {
    maySetConfig = false;
  }

  /** Marks unreported values as unknown, so that they differ from every client's values. */
  public void markUnknown() {
    Map<String, String> unknown = new HashMap<>(tracked.values());
    unknown.replaceAll((name, value) -> "\0");
    assume(Parameters.of(unknown));
  }

  public void writeCorrections(Parameters told, ByteBuf out) {
    reported.forEach(
        (rawName, value) -> {
          String name = rawName.toLowerCase(Locale.ROOT);
          if (isFollowed(name, told) && !value.equals(told.get(name))) {
            Backend.parameterStatus(out, rawName, value);
          }
        });
  }
}
