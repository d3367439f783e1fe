package io.pgfleet.proxy.server;

import io.pgfleet.endpoint.Sighting;
import io.pgfleet.net.ConnectionLog;
import java.util.List;
import org.apache.commons.lang3.math.NumberUtils;

/**
 * Which server a connection to a standby has reached, told by that server's start time. Behind a
 * balancer it may not be the one whose position the health connection sees.
 */
public final class StandbyIdentity {
  private static final String QUERY =
      "SELECT (extract(epoch FROM pg_catalog.pg_postmaster_start_time())::pg_catalog.numeric OPERATOR(pg_catalog.*) 1e6)::pg_catalog.int8";

  private final ServerConnection server;

  /** In microseconds; 0 if the server does not say. */
  private long serverStart;

  private boolean warned;

  StandbyIdentity(ServerConnection server) {
    this.server = server;
  }

  /** When its server started, in microseconds; 0 if that is not known. */
  public long serverStart() {
    return serverStart;
  }

  /** Asks a new connection to a standby when its server started. */
  void ask(Runnable next) {
    if (!server.lane().pool().isOfStandby()) {
      next.run();
      return;
    }
    server.internalQueries.run(
        server.protocol().askInTransaction(List.of(QUERY)),
        query -> {
          serverStart = NumberUtils.toLong(query.value(0));
          next.run();
        });
  }

  /** Whether the sighting is of this connection's server, as far as that can be known. */
  public boolean isOf(Sighting sighting) {
    boolean same = sighting.serverStart() == 0 || sighting.serverStart() == serverStart;
    if (!same && !warned) {
      warned = true;
      ConnectionLog.LOG.warn(
          "{} serves no reads: {}",
          server.label(),
          serverStart == 0
              ? "its role may not call pg_postmaster_start_time(), which shows what server it has reached"
              : "its address leads to several servers, so list each standby in host");
    }
    return same;
  }
}
