package io.pgfleet.budget;

import io.pgfleet.endpoint.Capability;
import io.pgfleet.endpoint.HealthConnection;
import io.vertx.core.Future;
import io.vertx.pgclient.PgException;
import io.vertx.sqlclient.Row;
import io.vertx.sqlclient.RowSet;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** Implements the fence with SQL on a health connection. */
final class PostgresFence implements Fence {
  /** Reads the locks and then the backends, in two statements so that the order is certain. */
  private static final String READ =
      """
      SELECT pid, classid::int4, objid::int4 FROM pg_locks WHERE locktype = 'advisory' AND granted \
      AND objsubid = 2 AND classid BETWEEN %d AND %d \
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()); \
      SELECT pg_backend_pid(), %s, coalesce(%s || '@' || %s, ''), \
      current_setting('max_connections')::int - \
      current_setting('superuser_reserved_connections')::int - \
      coalesce(current_setting('reserved_connections', true)::int, 0) - (%s), \
      current_setting('max_connections')::int""";

  private final HealthConnection.Lease connection;

  PostgresFence(HealthConnection.Lease connection) {
    this.connection = connection;
  }

  @Override
  public Future<Reading> exchange(Set<Ticket> take, Set<Ticket> drop) {
    return connection
        .query(
            missing ->
                call("pg_try_advisory_lock_shared", take)
                    + call("pg_advisory_unlock_shared", drop)
                    + read(missing))
        .map(this::reading);
  }

  /** Builds the query. An identity needs the start time, as standbys share a system identifier. */
  private static String read(Set<Capability> missing) {
    if (missing.contains(Capability.LOCKS)) {
      throw new IllegalStateException(
          "the health role may not use advisory locks or read pg_locks");
    }
    return READ.formatted(
        Ticket.BACKEND,
        Ticket.MARK,
        Capability.ACTIVITY.sql(missing),
        Capability.SYSTEM_IDENTIFIER.sql(missing),
        Capability.START_TIME.sql(missing),
        Capability.RESERVED_SLOTS.sql(missing));
  }

  private static String call(String function, Set<Ticket> tickets) {
    return tickets.isEmpty()
        ? ""
        : tickets.stream()
            .map(ticket -> "(" + ticket.kind() + "," + ticket.number() + ")")
            .collect(
                Collectors.joining(
                    ",", "SELECT count(" + function + "(k, n)) FROM (VALUES ", ") t (k, n); "));
  }

  private Reading reading(RowSet<Row> first) {
    RowSet<Row> locks = first;
    while (locks.next().next() != null) {
      locks = locks.next();
    }
    Map<Integer, Set<Ticket>> tickets = new HashMap<>();
    for (Row row : locks) {
      tickets
          .computeIfAbsent(row.getInteger(0), pid -> new HashSet<>())
          .add(new Ticket(row.getInteger(1), row.getInteger(2)));
    }
    Row server = locks.next().iterator().next();
    return new Reading(
        server.getInteger(0),
        tickets,
        new HashSet<>(Arrays.asList(server.getArrayOfIntegers(1))),
        server.getString(2),
        server.getInteger(3),
        server.getInteger(4));
  }

  @Override
  public Future<?> end(Set<Integer> pids) {
    return connection
        .attempt(
            "SELECT count(pg_terminate_backend(pid)) FROM unnest('{%s}'::int[]) pid"
                .formatted(pids.stream().map(String::valueOf).collect(Collectors.joining(","))))
        .recover(
            failure ->
                failure instanceof PgException error && error.getSqlState().equals("42501")
                    ? Future.failedFuture(
                        "the health role may not signal those backends; grant it pg_signal_backend")
                    : Future.failedFuture(failure));
  }

  @Override
  public void close() {
    connection.close();
  }
}
