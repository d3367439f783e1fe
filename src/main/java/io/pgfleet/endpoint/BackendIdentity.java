package io.pgfleet.endpoint;

import io.vertx.sqlclient.Row;
import java.util.Set;

/**
 * Identifies the health session that gave an answer. A different session at the same address may
 * belong to a server that was restored or replaced.
 *
 * @param serverStart when the server started, in microseconds, or 0 if the server withholds that
 */
record BackendIdentity(int pid, long serverStart) {
  /** Returns the SQL for the two leading columns that {@link #of} reads. */
  static String columns(Set<Capability> missing) {
    return "pg_backend_pid(), coalesce((%s)::numeric * 1e6, 0)::int8"
        .formatted(Capability.START_TIME.sql(missing));
  }

  static BackendIdentity of(Row row) {
    return new BackendIdentity(row.getInteger(0), row.getLong(1));
  }

  /** Names this run of the server by its start time, or by the session's pid if that is hidden. */
  String serverRun() {
    return serverStart == 0 ? "pid " + pid : Long.toString(serverStart);
  }
}
