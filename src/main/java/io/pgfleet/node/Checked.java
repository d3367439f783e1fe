package io.pgfleet.node;

import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Resolver;
import io.pgfleet.fleet.Joining;
import io.pgfleet.fleet.StateDir;
import io.pgfleet.proxy.Setup;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A configuration that a node can start from, with all of its files read.
 *
 * @param joining null for a node without cluster settings
 */
public record Checked(
    Sources sources,
    Setup setup,
    Resolver resolver,
    @Nullable Joining joining,
    Map<String, Long> timelines) {
  /** Throws {@link ConfigException} with the place and the cause of the first fault. */
  public static Checked of(Sources read) {
    StateDir state = new StateDir(read.config());
    Sources sources = read.with(state.history());
    Config config = sources.config();
    Resolver resolver = new Resolver(config);
    return new Checked(
        sources,
        Setup.of(config),
        resolver,
        config.get(Settings.CLUSTER_LISTEN).isEmpty() ? null : new Joining(config, resolver),
        state.timelines());
  }

  public Config config() {
    return setup.config();
  }
}
