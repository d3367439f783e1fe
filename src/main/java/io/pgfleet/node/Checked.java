package io.pgfleet.node;

import io.pgfleet.auth.Access;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Resolver;
import io.pgfleet.fleet.Joining;
import io.pgfleet.fleet.StateDir;
import io.pgfleet.proxy.server.Setup;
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
 * @param joining null for a node without cluster settings
 */
public record Checked(
    Sources sources,
    Setup setup,
    Resolver resolver,
    @Nullable Joining joining,
    StateDir state,
    Map<String, Long> timelines) {
  /**
   * Throws {@link ConfigException} with the place and the cause of the first fault. It creates no
   * file, and so its result is not for running a node.
   */
  public static Checked of(Sources read) {
    return of(read, StateDir.find(read.config(), read.overrides()), Joining::inspect);
  }

  /** As {@link #of(Sources)}, and it takes the node's state folder and its cluster's secret. */
  public static Checked toRun(Sources read) {
    return of(read, StateDir.open(read.config(), read.overrides()), Joining::prepare);
  }

  private static Checked of(
      Sources read, StateDir state, TriFunction<Config, Resolver, StateDir, Joining> joining) {
    boolean byDefault = read.config().get(Settings.STATE_DIR).isEmpty();
    Sources sources = read.withDefaultStateDir(byDefault ? state.path() : "").with(state.history());
    Config config = sources.config();
    Resolver resolver = new Resolver(config);
    return new Checked(
        sources,
        Setup.of(config, sources.users()),
        resolver,
        config.get(Settings.CLUSTER_LISTEN).isEmpty()
            ? null
            : joining.apply(config, resolver, state),
        state,
        state.timelines());
  }

  /**
   * As {@link #of(Sources)}, where the files that the configuration names need not be there. It
   * gives the warnings, and for each absent file one that says what was left unchecked.
   */
  public static List<String> despiteAbsentFiles(Sources read) {
    Config config = read.config();
    List<String> warnings = new ArrayList<>(config.warnings());
    List<Runnable> parts =
        List.of(
            () -> warnings.addAll(new Access(config).warnings()),
            () -> ClientTls.of(config),
            () -> warnings.addAll(new ServerTls(config).warnings()),
            () -> HttpTls.of(config),
            () -> new Resolver(config),
            () -> Joining.checkSecret(config));
    for (Runnable part : parts) {
      try {
        part.run();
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
    return setup.config();
  }
}
