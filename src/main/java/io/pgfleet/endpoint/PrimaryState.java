package io.pgfleet.endpoint;

import io.vertx.sqlclient.Row;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The primary's snapshot and WAL position, from one query. Fields named {@code …At} use the node's
 * clock, and those named {@code …Time} use the primary's, in microseconds.
 *
 * @param number the sequence number of the probe's query
 * @param xmax no transaction with this ID or a higher one has ended
 * @param running the transactions below {@code xmax} that have not ended
 * @param inserted the position at which the next WAL record will begin
 * @param snapshotPosition {@link #endOfLastRecord} when this snapshot was first seen. It covers the
 *     same commits, and a standby can reach it even while an idle primary holds back unflushed WAL
 * @param snapshotTime {@code time} when this snapshot was first seen
 */
public record PrimaryState(
    long number,
    long askedAt,
    BackendIdentity session,
    long timeline,
    long time,
    long xmax,
    List<Long> running,
    long inserted,
    long snapshotPosition,
    long snapshotTime) {
  /**
   * The snapshot predates the insert position, which also covers commits not yet flushed. An
   * unchanged snapshot shows that the position has moved for something other than a commit.
   */
  private static final String QUERY =
      """
      SELECT %s, pg_current_snapshot()::text, (pg_current_wal_insert_lsn() - '0/0')::int8, \
      left(pg_walfile_name(pg_current_wal_lsn()), 8), (extract(epoch FROM clock_timestamp()) * 1e6)::int8""";

  static String query(Set<Capability> missing) {
    return QUERY.formatted(BackendIdentity.columns(missing));
  }

  static PrimaryState of(Row row, long number, long askedAt, @Nullable PrimaryState previous) {
    BackendIdentity session = BackendIdentity.of(row);
    String[] snapshot = row.getString(2).split("[:,]", 0);
    long xmax = Long.parseLong(snapshot[1]);
    List<Long> running = Stream.of(snapshot).skip(2).map(Long::valueOf).toList();
    long inserted = row.getLong(3);
    long time = row.getLong(5);
    PrimaryState same =
        previous != null
                && previous.session.equals(session)
                && previous.xmax == xmax
                && previous.running.equals(running)
            ? previous
            : null;
    return new PrimaryState(
        number,
        askedAt,
        session,
        Long.parseLong(row.getString(4), 16),
        time,
        xmax,
        running,
        inserted,
        same == null ? endOfLastRecord(inserted) : same.snapshotPosition,
        same == null ? time : same.snapshotTime);
  }

  long endOfLastRecord() {
    return endOfLastRecord(inserted);
  }

  /** Steps back over a page header, which the insert position skips when a record ends a page. */
  private static long endOfLastRecord(long insert) {
    if (insert % (16 << 20) == 40) {
      return insert - 40;
    }
    return insert % 8192 == 24 ? insert - 24 : insert;
  }
}
