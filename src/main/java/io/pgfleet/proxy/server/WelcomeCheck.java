package io.pgfleet.proxy.server;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.config.Settings;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.protocol.Errand;
import io.pgfleet.protocol.Session;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What one server connection adds to its pool's {@link WelcomeCache}. */
public final class WelcomeCheck {
  /** A client may have set it where we cannot see, so the server is asked what RESET would give. */
  private static final String READ_ONLY_DEFAULT =
      "SET LOCAL %1$s TO DEFAULT; SHOW %1$s".formatted(SettingsSql.READ_ONLY);

  private final ServerConnection server;

  /** What it last said to a session that had set nothing. */
  private WelcomeCache.Welcome baseline = new WelcomeCache.Welcome(Map.of(), Parameters.NONE);

  private boolean standby;

  WelcomeCheck(ServerConnection server) {
    this.server = server;
  }

  private WelcomeCache cache() {
    return ServerFactory.of(server.lane().pool()).welcomes;
  }

  void loggedIn(WelcomeCache.Welcome welcome) {
    baseline = welcome;
    standby = welcome.isStandby();
    if (server.order.owner() == null && server.dueClosure() == null) {
      cache().loggedIn(welcome);
    }
  }

  /** The pool's, which may be newer than this connection's own. */
  public WelcomeCache.Welcome welcome() {
    return requireNonNullElse(server.order.owner() == null ? cache().get() : null, baseline);
  }

  public boolean isDue(long now) {
    return server.isProven() && cache().isInDoubt(now);
  }

  /** Finds out what a new session would be told now, and goes on unless the connection is lost. */
  public void run(Runnable next) {
    // A RESET would undo what connect_query has set.
    boolean resets = server.order.rules().database().values().get(Settings.CONNECT_QUERY).isEmpty();
    Session blank = new Session(resets ? Parameters.NONE : baseline.defaults(), Parameters.NONE);
    blank.end();
    if (server.conversation().needsScrub(blank)) {
      server.queries.scrub(() -> ask(blank, next));
    } else {
      ask(blank, next);
    }
  }

  private void ask(Session blank, Runnable next) {
    Errand alignment = server.conversation().align(blank, false);
    cache().checks.incrementAndGet();
    server.queries.run(
        server.conversation().ask(READ_ONLY_DEFAULT),
        errand -> {
          cache().checks.decrementAndGet();
          if (errand != null && alignment.error() != null) {
            server.close(CloseReason.UNCLEAN.saying("another client's settings cannot be undone"));
          } else if (errand != null) {
            server.conversation().parameters().assume(blank.parameters());
            conclude(errand.rows().isEmpty() ? null : errand.rows().get(0).get(0));
            next.run();
          }
        });
  }

  /** Of the rest that it reports, a change is more likely a client's doing than the server's. */
  private void conclude(@Nullable String readOnly) {
    ServerParameters parameters = server.conversation().parameters();
    Map<String, String> reported = new LinkedHashMap<>(baseline.reported());
    reported.replaceAll(
        (name, value) ->
            requireNonNullElse(parameters.tracked().get(name.toLowerCase(Locale.ROOT)), value));
    reported.computeIfPresent(ServerParameters.HOT_STANDBY, parameters.reported()::getOrDefault);
    reported.computeIfPresent(
        SettingsSql.READ_ONLY, (name, value) -> requireNonNullElse(readOnly, value));
    WelcomeCache.Welcome latest = new WelcomeCache.Welcome(reported, parameters.tracked());
    cache().checked(baseline, latest);
    baseline = latest;
  }

  /** At each release, since a client's query may have brought the news. */
  void notePromotion() {
    if (standby && !server.conversation().parameters().isHotStandby()) {
      standby = false;
      cache().promoted();
    }
  }
}
