package io.pgfleet.endpoint;

import io.pgfleet.common.Causes;
import io.vertx.core.Future;
import io.vertx.sqlclient.Row;
import io.vertx.sqlclient.RowSet;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Measures one standby's lag, timeline and settings. Only the control loop may use it. */
public final class Standby {
  private static final Logger LOG = LoggerFactory.getLogger(Standby.class);

  /** How long to wait before retrying a refused query, since the server logs each refusal. */
  static final long REFUSAL_NANOS = TimeUnit.SECONDS.toNanos(10);

  private static final String LAG =
      """
      SELECT (pg_last_wal_replay_lsn() - '0/0')::int8, coalesce(pg_last_wal_receive_lsn() - '0/0', 0)::int8, \
      coalesce(extract(epoch FROM now() - pg_last_xact_replay_timestamp()) * 1e9, 0)::int8, \
      EXISTS (SELECT FROM pg_stat_wal_receiver)""";

  /**
   * Takes the highest of three lower bounds on the replayed timeline. The control file is updated
   * only at a restartpoint, and reading the WAL receiver's timeline needs {@code
   * pg_read_all_stats}.
   */
  private static final String TIMELINE =
      """
      SELECT %s, greatest((SELECT timeline_id FROM pg_control_checkpoint()), \
      (SELECT min_recovery_end_timeline FROM pg_control_recovery()), \
      (SELECT received_tli FROM pg_stat_wal_receiver WHERE status = 'streaming'))::int8""";

  public final Address address;
  final HealthConnection.Lease lease;

  /** The health session in which {@link #timeline} was read, or null if there is none. */
  @Nullable BackendIdentity session;

  long timeline;
  @Nullable ResultSettings settings;
  private final ReplayLag history = new ReplayLag();
  private @Nullable Duration lag;
  private @Nullable String refusal;
  private long refusedAt;
  private boolean measuring;
  private boolean forgotten;

  Standby(Address address, HealthConnection.Lease lease) {
    this.address = address;
    this.lease = lease;
  }

  /** Returns the replay lag, or null while it is unknown. */
  public @Nullable Duration lag() {
    return lag;
  }

  /** Returns the error with which the standby refuses to be measured, or null if it does not. */
  public @Nullable String refusal() {
    return refusal;
  }

  /** Whether the lag exceeds the limit or is unknown. A limit of zero means no limit. */
  public boolean isBehind(Duration most) {
    return !most.isZero() && (lag == null || lag.compareTo(most) > 0);
  }

  /** Stops all measurements, since a query would reopen the standby's health connection. */
  void forget() {
    forgotten = true;
  }

  /**
   * Measures the standby, and never fails. {@code written} is 0 if no primary answers. If no
   * primary was ever {@code listed}, a standby with no WAL receiver lags by at least its last
   * commit's age.
   */
  Future<?> measure(long written, boolean listed, boolean identify, long askedAt) {
    if (measuring || forgotten || (refusal != null && askedAt - refusedAt < REFUSAL_NANOS)) {
      return Future.succeededFuture();
    }
    measuring = true;
    return lease
        .attempt(LAG)
        .onComplete(
            answer ->
                lag =
                    answer.succeeded()
                        ? lagOf(answer.result().iterator().next(), written, listed, askedAt)
                        : null)
        .compose(
            done ->
                identify && !forgotten
                    ? lease
                        .attempt(missing -> TIMELINE.formatted(BackendIdentity.columns(missing)))
                        .onSuccess(this::identified)
                    : Future.succeededFuture())
        .compose(
            done ->
                identify && !forgotten
                    ? ResultSettings.ask(lease).onSuccess(its -> settings = its)
                    : Future.succeededFuture())
        .transform(
            answer -> {
              measuring = false;
              session = answer.succeeded() ? session : null;
              if (answer.failed() && HealthSession.isRefusal(answer.cause())) {
                noteRefusal(Causes.root(answer.cause()), askedAt);
              } else if (refusedAt - askedAt < 0) {
                // Clear only an older refusal. A newer one is another query's, and still holds.
                refusal = null;
              }
              return Future.succeededFuture();
            });
  }

  void noteRefusal(String cause, long now) {
    if (refusal == null) {
      LOG.warn(
          "standby {} does not say how far it is, so it gets no reads that depend on that: {}",
          address,
          cause);
    }
    refusal = cause;
    refusedAt = now;
  }

  private @Nullable Duration lagOf(Row row, long written, boolean listed, long askedAt) {
    Long replayed = row.getLong(0);
    if (replayed == null) {
      return null;
    }
    long commitAge = Math.max(0, row.getLong(2));
    long behind =
        history.measure(
            Math.max(written, row.getLong(1)), replayed, commitAge, askedAt, System.nanoTime());
    return Duration.ofNanos(listed || row.getBoolean(3) ? behind : Math.max(behind, commitAge));
  }

  private void identified(RowSet<Row> rows) {
    Row row = rows.iterator().next();
    session = BackendIdentity.of(row);
    timeline = row.getLong(2);
  }
}
