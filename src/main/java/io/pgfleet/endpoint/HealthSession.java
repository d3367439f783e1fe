package io.pgfleet.endpoint;

import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.pgclient.PgBuilder;
import io.vertx.pgclient.PgConnectOptions;
import io.vertx.pgclient.PgException;
import io.vertx.sqlclient.Pool;
import io.vertx.sqlclient.PoolOptions;
import io.vertx.sqlclient.Row;
import io.vertx.sqlclient.RowSet;
import io.vertx.sqlclient.SqlConnection;
import io.vertx.sqlclient.Tuple;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/** One login of a health connection, and what the server withholds from it. */
final class HealthSession {
  /**
   * Undoes the defaults of the role and its database that would break a check. It is SET alone,
   * since a standby refuses any SELECT that is serializable. {@code extra_float_digits} shapes the
   * start time, which all nodes must spell alike.
   */
  private static final String PLAIN =
      """
      SET statement_timeout = 0; SET exit_on_error = off; SET lock_timeout = 0; \
      SET default_transaction_isolation = 'read committed'; SET search_path = pg_catalog; \
      SET client_min_messages = error; SET extra_float_digits = 2; SET jit = off; \
      SET max_parallel_workers_per_gather = 0""";

  /** Each is tried alone, since a version or a platform may not have it. */
  private static final Map<String, String> WHERE_POSSIBLE =
      Map.of(
          "plan_cache_mode",
          "force_generic_plan",
          "transaction_timeout",
          "0",
          "idle_session_timeout",
          "0",
          "tcp_user_timeout",
          "6000");

  private static final String SET_IF_KNOWN =
      "SELECT set_config('%1$s', '%2$s', false) WHERE current_setting('%1$s', true) IS NOT NULL";

  private static final long FIRST_RETRY_NANOS = TimeUnit.SECONDS.toNanos(1);
  private static final long LAST_RETRY_NANOS = TimeUnit.MINUTES.toNanos(10);

  /**
   * The pool of one is there to be closed: nothing else ends the socket on which a server refused
   * TLS.
   */
  private final Pool owner;

  private final SqlConnection connection;
  private final Map<Capability, String> missing = new EnumMap<>(Capability.class);
  private long probedAt = System.nanoTime();
  private long retryNanos = FIRST_RETRY_NANOS;

  private HealthSession(Pool owner, SqlConnection connection) {
    this.owner = owner;
    this.connection = connection;
    // The next statement reports the loss; without a handler Vert.x prints it to standard error.
    connection.exceptionHandler(failure -> {});
  }

  static Future<HealthSession> open(Vertx vertx, PgConnectOptions options) {
    Pool owner =
        PgBuilder.pool()
            .with(new PoolOptions().setMaxSize(1))
            .connectingTo(options)
            .using(vertx)
            .build();
    return owner
        .getConnection()
        .compose(connection -> new HealthSession(owner, connection).prepare())
        .onFailure(failure -> owner.close());
  }

  /** All of it is pipelined, so that a distant server costs two round trips. */
  private Future<HealthSession> prepare() {
    List<Future<?>> steps = new ArrayList<>();
    steps.add(query(PLAIN));
    WHERE_POSSIBLE.forEach((name, value) -> steps.add(setIfPossible(name, value)));
    HealthConnection.KEEPALIVES.forEach((name, value) -> steps.add(setIfPossible(name, value)));
    steps.add(probe(EnumSet.allOf(Capability.class)));
    return Future.all(steps).map(this);
  }

  private Future<?> setIfPossible(String name, String value) {
    return query(SET_IF_KNOWN.formatted(name, value))
        .recover(
            failure ->
                isRefusal(failure) ? Future.succeededFuture() : Future.failedFuture(failure));
  }

  /** Whether the server will not run a statement, as opposed to cannot just now. */
  static boolean isRefusal(Throwable failure) {
    return failure instanceof PgException error
        && !error.getSqlState().matches("(08|25|40|53|57|58)...|55P03");
  }

  /** The timeline's probe rests on what is known of the recovery state, so it comes second. */
  private Future<?> probe(Set<Capability> some) {
    return Future.all(
            some.stream().filter(each -> each != Capability.TIMELINE).map(this::probe).toList())
        .compose(
            done ->
                some.contains(Capability.TIMELINE)
                    ? probe(Capability.TIMELINE)
                    : Future.succeededFuture());
  }

  private Future<Void> probe(Capability capability) {
    Set<Capability> others = EnumSet.noneOf(Capability.class);
    others.addAll(missing.keySet());
    others.remove(capability);
    return query(capability.probe(others))
        .transform(
            answer -> {
              if (answer.succeeded() && answer.result().size() == 0) {
                missing.remove(capability);
              } else if (answer.succeeded()) {
                missing.put(capability, answer.result().iterator().next().getString(0));
              } else if (isRefusal(answer.cause())) {
                missing.put(capability, ((PgException) answer.cause()).getErrorMessage());
              } else {
                return Future.failedFuture(answer.cause());
              }
              return Future.succeededFuture();
            });
  }

  /** Notices a GRANT. The pauses grow, since each refusal is an error in the server's log. */
  void probeAgainIfDue() {
    long now = System.nanoTime();
    if (!missing.isEmpty() && now - probedAt >= retryNanos) {
      probedAt = now;
      retryNanos = Math.min(2 * retryNanos, LAST_RETRY_NANOS);
      probe(EnumSet.copyOf(missing.keySet()));
    }
  }

  /** Each with the server's reason. */
  Map<Capability, String> missing() {
    return new EnumMap<>(missing);
  }

  Future<RowSet<Row>> query(String sql) {
    return connection.query(sql).execute();
  }

  /** Runs a statement that the session prepares once. */
  Future<RowSet<Row>> execute(String sql, Tuple parameters) {
    return connection.preparedQuery(sql).execute(parameters);
  }

  void close() {
    owner.close();
  }
}
