package io.pgfleet.proxy.server;

import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.parameters.SettingsSql;
import java.lang.ref.SoftReference;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * What a pool's servers tell a new session, so that a login needs none of them. A promotion or a
 * reload changes that without a word to an idle connection, so now and then a login has one asked.
 * For any thread.
 */
public final class LoginParametersCache {
  private static final int MAX_SPELLINGS = 1000;
  private static final long TRUSTED_NANOS = TimeUnit.SECONDS.toNanos(1);

  /** What a server reports to a session that has set nothing, and the part that follows clients. */
  public record LoginParameters(Map<String, String> reported, Parameters defaults) {
    public static LoginParameters of(ServerParameters parameters) {
      return new LoginParameters(new LinkedHashMap<>(parameters.reported()), parameters.tracked());
    }

    /**
     * Whether the parameters say that the server is read-only. A client that wants to write then
     * tries another host.
     */
    public boolean isReadOnly() {
      return isStandby() || "on".equals(reported.get(SettingsSql.READ_ONLY));
    }

    public boolean isStandby() {
      return "on".equals(reported.get(ServerParameters.HOT_STANDBY));
    }
  }

  /** The servers that are being asked now. */
  public final AtomicInteger checks = new AtomicInteger();

  private volatile @Nullable LoginParameters loginParameters;
  private volatile long confirmedAt;
  private final LongSupplier clock;

  /**
   * How the server spells each set of parameters. The references are soft, since clients choose the
   * contents and a server can be asked again.
   */
  private volatile SoftReference<Map<Parameters, Parameters>> spellings = new SoftReference<>(null);

  LoginParametersCache(LongSupplier clock) {
    this.clock = clock;
  }

  public @Nullable LoginParameters get() {
    return loginParameters;
  }

  public boolean isInDoubt(long now) {
    LoginParameters known = loginParameters;
    return known == null || known.isReadOnly() || now - confirmedAt > TRUSTED_NANOS;
  }

  public synchronized void forget() {
    loginParameters = null;
    spellings.clear();
  }

  /** Records the parameters that a new connection was told at its login. */
  synchronized void loggedIn(LoginParameters latest) {
    if (!latest.equals(loginParameters)) {
      spellings.clear();
    }
    loginParameters = latest;
    confirmedAt = clock.getAsLong();
  }

  /**
   * Takes what has changed on one connection. The rest may be older than what is known here, since
   * the defaults of a role or a database are fixed at login.
   */
  synchronized void checked(LoginParameters before, LoginParameters after) {
    LoginParameters known = loginParameters;
    if (known != null) {
      Map<String, String> reported = new LinkedHashMap<>(known.reported);
      reported.putAll(changes(before.reported, after.reported));
      reported.computeIfPresent(ServerParameters.HOT_STANDBY, after.reported::getOrDefault);
      loggedIn(
          new LoginParameters(
              reported,
              known.defaults.with(changes(before.defaults.values(), after.defaults.values()))));
    }
  }

  /** A connection that was in use has said that its server is a standby no more. */
  synchronized void promoted() {
    LoginParameters known = loginParameters;
    if (known != null && known.isStandby()) {
      Map<String, String> reported = new LinkedHashMap<>(known.reported);
      reported.put(ServerParameters.HOT_STANDBY, "off");
      loggedIn(new LoginParameters(reported, known.defaults));
    }
  }

  private static Map<String, String> changes(
      Map<String, String> before, Map<String, String> after) {
    Map<String, String> changed = new HashMap<>(after);
    changed.entrySet().removeAll(before.entrySet());
    return changed;
  }

  /** The parameters as the server spells them, if it has been given these before. */
  public @Nullable Parameters spelling(Parameters asked) {
    Map<Parameters, Parameters> known = spellings.get();
    return known == null ? null : known.get(asked);
  }

  public synchronized void spelled(Parameters asked, Parameters reported) {
    Map<Parameters, Parameters> known = spellings.get();
    if (known == null || known.size() >= MAX_SPELLINGS) {
      known = new ConcurrentHashMap<>();
      spellings = new SoftReference<>(known);
    }
    known.put(asked, reported);
  }
}
