package io.pgfleet.proxy.server;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.config.Settings;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.protocol.ClientSession;
import io.pgfleet.protocol.InternalQuery;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What one server connection adds to its pool's {@link LoginParametersCache}. */
public final class LoginParametersCheck {
  /**
   * Asks what RESET would give for the read-only default, since a client may have changed the
   * present value unseen.
   */
  private static final String READ_ONLY_DEFAULT =
      "SET LOCAL %1$s TO DEFAULT; SHOW %1$s".formatted(SettingsSql.READ_ONLY);

  private final ServerConnection server;

  /** The parameters that this connection last reported for a session that had set nothing. */
  private LoginParametersCache.LoginParameters baseline =
      new LoginParametersCache.LoginParameters(Map.of(), Parameters.NONE);

  private boolean standby;

  LoginParametersCheck(ServerConnection server) {
    this.server = server;
  }

  private LoginParametersCache cache() {
    return PoolServers.of(server.lane().pool()).loginParameters;
  }

  void loggedIn(LoginParametersCache.LoginParameters loginParameters) {
    baseline = loginParameters;
    standby = loginParameters.isStandby();
    if (server.openRequest.owner() == null && server.dueCloseCause() == null) {
      cache().loggedIn(loginParameters);
    }
  }

  /** Returns the pool's login parameters, which may be newer than this connection's own. */
  public LoginParametersCache.LoginParameters welcome() {
    return requireNonNullElse(server.openRequest.owner() == null ? cache().get() : null, baseline);
  }

  public boolean isDue(long now) {
    return server.isProven() && cache().isInDoubt(now);
  }

  /** Finds out what a new session would be told now, and goes on unless the connection is lost. */
  public void run(Runnable next) {
    // A RESET would undo what connect_query has set.
    boolean resets =
        server.openRequest.settings().database().values().get(Settings.CONNECT_QUERY).isEmpty();
    ClientSession blank = ClientSession.ofNobody(resets ? Parameters.NONE : baseline.defaults());
    if (server.protocol().needsScrub(blank)) {
      server.internalQueries.scrub(() -> ask(blank, next));
    } else {
      ask(blank, next);
    }
  }

  private void ask(ClientSession blank, Runnable next) {
    InternalQuery alignment = server.protocol().align(blank, false);
    cache().checks.incrementAndGet();
    server.internalQueries.run(
        server.protocol().ask(READ_ONLY_DEFAULT),
        query -> {
          cache().checks.decrementAndGet();
          if (alignment.error() != null) {
            server.close(CloseReason.UNCLEAN.saying("another client's settings cannot be undone"));
          } else {
            server.protocol().parameters().assume(blank.parameters());
            conclude(query.value(0));
            next.run();
          }
        },
        cache().checks::decrementAndGet);
  }

  /**
   * Takes the answer. Other reported parameters are left alone, since a client is more likely than
   * the server to have changed them.
   */
  private void conclude(@Nullable String readOnly) {
    ServerParameters parameters = server.protocol().parameters();
    Map<String, String> reported = new LinkedHashMap<>(baseline.reported());
    reported.replaceAll(
        (name, value) ->
            requireNonNullElse(parameters.tracked().get(name.toLowerCase(Locale.ROOT)), value));
    reported.computeIfPresent(ServerParameters.HOT_STANDBY, parameters.reported()::getOrDefault);
    reported.computeIfPresent(
        SettingsSql.READ_ONLY, (name, value) -> requireNonNullElse(readOnly, value));
    LoginParametersCache.LoginParameters latest =
        new LoginParametersCache.LoginParameters(reported, parameters.tracked());
    cache().checked(baseline, latest);
    baseline = latest;
  }

  /** Checks for a promotion at each release, since a client's query may have brought the news. */
  void notePromotion() {
    if (standby && !server.protocol().parameters().isHotStandby()) {
      standby = false;
      cache().promoted();
    }
  }
}
