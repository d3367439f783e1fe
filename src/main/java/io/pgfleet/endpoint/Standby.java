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

/** What the periodic measurements say of one standby. For the control loop. */
public final class Standby {
  private static final Logger LOG = LoggerFactory.getLogger(Standby.class);

  /** Each refusal is an error in the server's log. */
  static final long REFUSAL_NANOS = TimeUnit.SECONDS.toNanos(10);

  private static final String LAG =
      """
      SELECT (pg_last_wal_replay_lsn() - '0/0')::int8, coalesce(pg_last_wal_receive_lsn() - '0/0', 0)::int8, \
      coalesce(extract(epoch FROM now() - pg_last_xact_replay_timestamp()) * 1e9, 0)::int8, \
      EXISTS (SELECT FROM pg_stat_wal_receiver)""";

  /**
   * None of these is ever above the timeline that it replays. The control file follows at a
   * restartpoint, and only a role with {@code pg_read_all_stats} sees the receiver's.
   */
  private static final String TIMELINE =
      """
      SELECT %s, greatest((SELECT timeline_id FROM pg_control_checkpoint()), \
      (SELECT min_recovery_end_timeline FROM pg_control_recovery()), \
      (SELECT received_tli FROM pg_stat_wal_receiver WHERE status = 'streaming'))::int8""";

  public final Address address;
  final HealthConnection.Lease lease;

  /** The health session in which {@link #timeline} was read; null for none. */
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

  /** Null while it is not known. */
  public @Nullable Duration lag() {
    return lag;
  }

  /** Why it cannot be measured; null if it can. */
  public @Nullable String refusal() {
    return refusal;
  }

  /** Whether it may be further behind than a limit, of which zero is none. */
  public boolean isBehind(Duration most) {
    return !most.isZero() && (lag == null || lag.compareTo(most) > 0);
  }

  /** It is asked nothing more, since a query would open its health connection again. */
  void forget() {
    forgotten = true;
  }

  /**
   * Never fails. Without a primary to ask, {@code written} is 0; if none was ever {@code listed}, a
   * standby that streams from nowhere is as far behind as its last commit.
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
              if (answer.failed() && HealthConnection.isRefusal(answer.cause())) {
                noteRefusal(Causes.root(answer.cause()), askedAt);
              } else if (refusedAt - askedAt < 0) {
                // A refusal that came meanwhile was of another query, and still holds.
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
