package io.pgfleet.console;

import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.Locale;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * One thing that is wrong now. Those of one kind and subject are the same problem, on whichever
 * node and at whichever moment they are seen.
 *
 * @param subject a node, a server, a database, a pool, a setting or a reason
 * @param count the clients that it affects; 0 if they are not counted
 * @param grace how long it must last before it is shown
 */
public record Problem(
    Kind kind,
    Severity severity,
    String subject,
    @Nullable String database,
    @Nullable String user,
    long count,
    String detail,
    Duration grace) {

  /** The severities, worst first. */
  public enum Severity {
    ERROR,
    WARNING
  }

  /** Causes come before their effects, since the first problem is the headline. */
  public enum Kind {
    NO_PRIMARY,
    NO_STANDBY,
    TWO_PRIMARIES,
    FAILED_OVER,
    SERVER_DOWN,
    NODE_DOWN,
    NODE_UNREACHABLE,
    LOGIN_FAILING,
    PAUSED,
    DISABLED,
    BUDGET_EXCEEDED,
    PINNED,
    WAITING(3),
    QUERY_LIMITED,
    STANDBY,
    REJOINING,
    MEMBERS_MISSING,
    HEALTH_LOGIN,
    NO_FENCE,
    REFUSED(10),
    DRAINING,
    STARTING,
    DRIFT,
    WATCH_FILES,
    CERTIFICATE,
    UNKNOWN;

    /** How long such a problem is still shown after it was last seen. */
    final long lingerMillis;

    Kind() {
      this(0);
    }

    Kind(int lingerSeconds) {
      lingerMillis = lingerSeconds * 1000L;
    }

    public String label() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  /** Puts a value of {@code limited_by} into words. */
  public static String limitInWords(String limit) {
    return switch (limit) {
      case "pool" -> "the pool's size";
      case "application" -> "a cap in [applications]";
      case "budget" -> "the budget";
      case "postgres" -> "PostgreSQL";
      case "pause" -> "a pause";
      default -> limit;
    };
  }

  static Problem error(Kind kind, String subject, String detail) {
    return new Problem(kind, Severity.ERROR, subject, null, null, 0, detail, Duration.ZERO);
  }

  static Problem warning(Kind kind, String subject, String detail) {
    return new Problem(kind, Severity.WARNING, subject, null, null, 0, detail, Duration.ZERO);
  }

  Problem in(@Nullable String ofDatabase, @Nullable String ofUser) {
    return new Problem(kind, severity, subject, ofDatabase, ofUser, count, detail, grace);
  }

  Problem affecting(long clients) {
    return new Problem(kind, severity, subject, database, user, clients, detail, grace);
  }

  Problem after(Duration lasting) {
    return new Problem(kind, severity, subject, database, user, count, detail, lasting);
  }

  /** Returns a row of {@code SHOW PROBLEMS}, still without its {@code since} column. */
  JsonObject row(@Nullable Long sinceMillis) {
    return new JsonObject()
        .put("severity", severity.name().toLowerCase(Locale.ROOT))
        .put("kind", kind.label())
        .put("subject", subject)
        .put("database", database)
        .put("user", user)
        .put("clients", count)
        .put("detail", StringUtils.abbreviate(detail, 500))
        .put("since_ms", sinceMillis);
  }
}
