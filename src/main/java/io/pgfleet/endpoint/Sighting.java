package io.pgfleet.endpoint;

import io.vertx.sqlclient.Row;
import io.vertx.sqlclient.Tuple;
import java.util.List;
import java.util.Set;

/**
 * What a standby had replayed at one moment. It holds only for connections that were already open
 * then, since a restarted standby may accept connections at an earlier replay position.
 *
 * @param xmax the standby showed no transaction with this ID or a higher one
 * @param uncommitted the queried transactions below {@code xmax} that were not committed there
 * @param commitTime the time in the last replayed commit or abort record, in microseconds, or 0
 * @param receivedTimeline the WAL receiver's timeline, or 0 without {@code pg_read_all_stats}
 */
public record Sighting(
    long askedAt,
    long answeredAt,
    BackendIdentity session,
    long position,
    long xmax,
    Set<Long> uncommitted,
    long commitTime,
    long receivedTimeline) {
  /** The maximum number of transactions to check beyond the primary's last known snapshot. */
  private static final int MAX_NEWER = 256;

  /**
   * A standby's {@code pg_current_snapshot()} lists no running transactions, so the query asks
   * about each one that a snapshot of the primary could list. It gives no row after a promotion.
   */
  private static final String QUERY =
      """
      SELECT %1$s, (pg_last_wal_replay_lsn() - '0/0')::int8, horizon, \
      ARRAY(SELECT id FROM (SELECT unnest($1::int8[]) UNION ALL SELECT generate_series($2::int8, least(horizon, $2::int8 + %2$s) - 1)) doubted (id) \
      WHERE CASE WHEN id < horizon THEN pg_xact_status(id::text::xid8) IS DISTINCT FROM 'committed' END), \
      coalesce(extract(epoch FROM pg_last_xact_replay_timestamp()) * 1e6, 0)::int8, \
      coalesce((SELECT received_tli FROM pg_stat_wal_receiver WHERE status = 'streaming'), 0)::int8 \
      FROM (SELECT pg_snapshot_xmax(pg_current_snapshot())::text::int8) snapshot (horizon) WHERE %3$s""";

  static String query(Set<Capability> missing) {
    return QUERY.formatted(
        BackendIdentity.columns(missing), MAX_NEWER, Capability.RECOVERY_STATE.sql(missing));
  }

  static Tuple parameters(PrimaryState primary) {
    return Tuple.tuple()
        .addArrayOfLong(primary.running().toArray(Long[]::new))
        .addLong(primary.xmax());
  }

  static Sighting of(Row row, long askedAt, long answeredAt) {
    return new Sighting(
        askedAt,
        answeredAt,
        BackendIdentity.of(row),
        row.getLong(2),
        row.getLong(3),
        Set.copyOf(List.of(row.getArrayOfLongs(4))),
        row.getLong(5),
        row.getLong(6));
  }

  /** When the standby started, in microseconds; 0 if it does not say. */
  public long serverStart() {
    return session.serverStart();
  }

  /** Whether the standby had more WAL than the primary had written. */
  boolean isAheadOf(PrimaryState primary) {
    return position > primary.inserted();
  }

  /** Whether the standby showed nothing that the primary's snapshot lacks. */
  boolean isWithin(PrimaryState primary) {
    return !isAheadOf(primary)
        && xmax <= primary.xmax()
        && primary.running().stream().allMatch(id -> id >= xmax || uncommitted.contains(id));
  }

  /**
   * Whether the standby had every commit of the primary's snapshot. The position alone is not
   * enough, since the standby's upstream may have just been promoted. So at {@code
   * snapshotPosition}, the last replayed commit must also be no newer than the snapshot.
   */
  boolean covers(PrimaryState primary) {
    return xmax >= primary.xmax()
        && (position >= primary.endOfLastRecord()
            || (position >= primary.snapshotPosition() && commitTime <= primary.snapshotTime()));
  }
}
