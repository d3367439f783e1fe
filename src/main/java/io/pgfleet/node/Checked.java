package io.pgfleet.node;

import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Resolver;
import io.pgfleet.fleet.Joining;
import io.pgfleet.proxy.Setup;
import org.jspecify.annotations.Nullable;

/**
 * A configuration that a node can start from, with all of its files read.
 *
 * @param joining null for a node without cluster settings
 */
public record Checked(Sources sources, Setup setup, Resolver resolver, @Nullable Joining joining) {
  /** Throws {@link ConfigException} with the place and the cause of the first fault. */
  public static Checked of(Sources sources) {
    Config config = sources.config();
    Resolver resolver = new Resolver(config);
    return new Checked(
        sources,
        Setup.of(config),
        resolver,
        config.get(Settings.CLUSTER_LISTEN).isEmpty() ? null : new Joining(config, resolver));
  }

  public Config config() {
    return setup.config();
  }
}
