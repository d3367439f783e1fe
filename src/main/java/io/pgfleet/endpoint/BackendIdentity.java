package io.pgfleet.endpoint;

import io.vertx.sqlclient.Row;
import java.util.Set;

/**
 * The health session that gave an answer. Another session at the same address may be of a server
 * that was restored or replaced.
 *
 * @param serverStart when the server started, in microseconds; 0 if it does not say
 */
record BackendIdentity(int pid, long serverStart) {
  /** The first two columns of a query, for {@link #of}. */
  static String columns(Set<Capability> missing) {
    return "pg_backend_pid(), coalesce((%s)::numeric * 1e6, 0)::int8"
        .formatted(Capability.START_TIME.sql(missing));
  }

  static BackendIdentity of(Row row) {
    return new BackendIdentity(row.getInteger(0), row.getLong(1));
  }

  /** A name that lasts until the server restarts, or for this session if that cannot be seen. */
  String serverRun() {
    return serverStart == 0 ? "pid " + pid : Long.toString(serverStart);
  }
}
