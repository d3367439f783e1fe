package io.pgfleet.node;

import io.pgfleet.auth.AuthRules;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Resolver;
import io.pgfleet.fleet.ClusterSettings;
import io.pgfleet.fleet.History;
import io.pgfleet.fleet.StateDir;
import io.pgfleet.proxy.server.LoadedConfig;
import io.pgfleet.tls.ClientTls;
import io.pgfleet.tls.HttpTls;
import io.pgfleet.tls.ServerTls;
import java.nio.file.NoSuchFileException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.commons.lang3.function.TriFunction;
import org.jspecify.annotations.Nullable;

/**
 * A configuration that a node can start from, with all of its files read.
 *
 * @param clusterSettings null for a node without cluster settings
 */
public record StartupConfig(
    ConfigLayers sources,
    LoadedConfig loaded,
    Resolver resolver,
    @Nullable ClusterSettings clusterSettings,
    StateDir state,
    Map<String, Long> timelines) {
  /**
   * Throws {@link ConfigException} with the place and the cause of the first fault. It creates no
   * file, and so its result is not for running a node.
   */
  public static StartupConfig of(ConfigLayers read) {
    return of(read, StateDir.find(read.config(), read.overrides()), ClusterSettings::inspect);
  }

  /** Checks a configuration as {@link #of} does, and takes the state folder and the secret. */
  public static StartupConfig toRun(ConfigLayers read, int clusterAddress) {
    return of(
        read,
        StateDir.open(read.config(), read.overrides()),
        (config, resolver, state) ->
            ClusterSettings.prepare(config, resolver, state, clusterAddress));
  }

  private static StartupConfig of(
      ConfigLayers read,
      StateDir state,
      TriFunction<Config, Resolver, StateDir, ClusterSettings> joining) {
    boolean byDefault = read.config().get(Settings.STATE_DIR).isEmpty();
    ConfigLayers sources =
        read.withDefaultStateDir(byDefault ? state.path() : "").with(state.history());
    Config config = sources.config();
    Resolver resolver = new Resolver(config);
    return new StartupConfig(
        sources,
        LoadedConfig.of(config, sources.users(), sources.pushesSince(History.NONE, config)),
        resolver,
        config.get(Settings.CLUSTER_LISTEN).isEmpty()
            ? null
            : joining.apply(config, resolver, state),
        state,
        state.timelines());
  }

  /**
   * Checks a configuration whose files need not be there. It returns the warnings, and for each
   * absent file one that says what was left unchecked.
   */
  public static List<String> despiteAbsentFiles(ConfigLayers read) {
    Config config = read.config();
    List<String> warnings = new ArrayList<>(config.warnings());
    List<Runnable> checks =
        List.of(
            () -> warnings.addAll(new AuthRules(config).warnings()),
            () -> ClientTls.of(config),
            () -> warnings.addAll(new ServerTls(config).warnings()),
            () -> HttpTls.of(config),
            () -> new Resolver(config),
            () -> ClusterSettings.checkSecret(config));
    for (Runnable check : checks) {
      try {
        check.run();
      } catch (ConfigException e) {
        if (!(e.getCause() instanceof NoSuchFileException)) {
          throw e;
        }
        warnings.add(e.getMessage() + "; it was not checked");
      }
    }
    return warnings;
  }

  public Config config() {
    return loaded.config();
  }
}
