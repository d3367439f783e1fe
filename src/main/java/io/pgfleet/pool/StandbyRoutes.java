package io.pgfleet.pool;

import io.pgfleet.endpoint.FreshnessProbe;
import io.pgfleet.endpoint.ReplayPosition;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Where one pool's plain reads can go beside the primary. It does not change, and any thread may
 * use it.
 */
public record StandbyRoutes(@Nullable FreshnessProbe probe, List<Destination> routes) {
  /** The routes of a pool that would read from standbys, but has none. */
  public static final StandbyRoutes NONE = new StandbyRoutes(null, List.of());

  /** A standby on the primary's timeline, and the pool's connections to it. */
  public record Destination(Pool pool, ReplayPosition position) {}
}
