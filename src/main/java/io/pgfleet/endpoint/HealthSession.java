package io.pgfleet.endpoint;

import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.pgclient.PgBuilder;
import io.vertx.pgclient.PgConnectOptions;
import io.vertx.pgclient.PgException;
import io.vertx.pgclient.SslMode;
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

/** One logged-in session of a health connection, and the capabilities that it lacks. */
final class HealthSession {
  /**
   * Overrides the role and database defaults that would break a check. It uses only SET, since a
   * standby refuses a serializable SELECT. {@code extra_float_digits} affects the text of the start
   * time, which must be the same on all nodes.
   */
  private static final String PLAIN =
      """
      SET statement_timeout = 0; SET exit_on_error = off; SET lock_timeout = 0; \
      SET default_transaction_isolation = 'read committed'; SET search_path = pg_catalog; \
      SET client_min_messages = error; SET extra_float_digits = 2; SET jit = off; \
      SET max_parallel_workers_per_gather = 0""";

  /** Settings that are applied one by one, since a version or a platform may lack any of them. */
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
   * A pool of one connection. Closing it is the only way to close a socket that was refused TLS.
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
            .using(
                HealthSockets.withHandler(
                    vertx, () -> new ScramIterationGuard(options.getSslMode() != SslMode.DISABLE)))
            .build();
    return owner
        .getConnection()
        .compose(connection -> new HealthSession(owner, connection).prepare())
        .onFailure(failure -> owner.close());
  }

  /** Applies the settings and probes the capabilities, pipelined into two round trips. */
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

  /** Whether the error is a lasting refusal of the statement, rather than a transient failure. */
  static boolean isRefusal(Throwable failure) {
    return failure instanceof PgException error
        && !error.getSqlState().matches("(08|25|40|53|57|58)...|55P03");
  }

  /** Probes capabilities. TIMELINE goes last, since its SQL depends on RECOVERY_STATE's result. */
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

  /** Probes again to notice a GRANT, backing off since the server logs each refusal. */
  void probeAgainIfDue() {
    long now = System.nanoTime();
    if (!missing.isEmpty() && now - probedAt >= retryNanos) {
      probedAt = now;
      retryNanos = Math.min(2 * retryNanos, LAST_RETRY_NANOS);
      probe(EnumSet.copyOf(missing.keySet()));
    }
  }

  /** Returns the missing capabilities, each with the server's reason. */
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
