package io.pgfleet.pool;

import io.pgfleet.config.Target;
import io.pgfleet.endpoint.HealthResult;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The servers of one database, as the health checks last found them.
 *
 * @param waits whether clients must wait, since every server has been checked and none suits the
 *     target
 * @param used the addresses that new connections go to
 */
public record DatabaseServers(
    String database, Target target, List<Server> servers, boolean waits, List<String> used) {
  /**
   * One of the database's addresses.
   *
   * @param rival whether it is writable, and is another server than the primary that is used
   * @param lag null unless it is a standby that the database reads from, and its lag is known
   * @param objection why such a standby gets no reads until something is mended, or null
   */
  public record Server(
      String address,
      HealthResult finding,
      boolean rival,
      @Nullable Duration lag,
      @Nullable String objection) {
    public boolean isDown() {
      return finding.state() == HealthResult.State.DOWN;
    }
  }

  /** Whether some address that is in use answers. */
  public boolean isServed() {
    return servers.stream().anyMatch(server -> used.contains(server.address) && !server.isDown());
  }
}
