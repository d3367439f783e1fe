package io.pgfleet.endpoint;

import io.vertx.sqlclient.Row;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One answer of the primary: its snapshot and how far it has written. Times named {@code …At} are
 * the node's, and {@code …Time} are the primary's, in microseconds.
 *
 * @param number that of the probe's query
 * @param xmax no transaction from this one on has ended
 * @param running the transactions below {@code xmax} that have not ended
 * @param inserted where the next WAL record will begin
 * @param snapshotPosition {@link #endOfLastRecord} when this snapshot was first seen. It covers the
 *     same commits, and a standby can reach it although a quiet primary does not send its unflushed
 *     WAL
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
   * A statement's snapshot is taken before anything in it runs. The insert position covers commits
   * that are not yet flushed, and the snapshot says when it has moved for anything but a commit.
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

  /** After a record that ends a page, the insert position is behind the next page's header. */
  private static long endOfLastRecord(long insert) {
    if (insert % (16 << 20) == 40) {
      return insert - 40;
    }
    return insert % 8192 == 24 ? insert - 24 : insert;
  }
}
