package io.pgfleet.node;

import io.pgfleet.common.Causes;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.console.NodeConfig;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.History;
import io.pgfleet.node.log.Logs;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.server.LoadedConfig;
import io.vertx.core.Future;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Changes a running node's configuration: all of it or none, and one change at a time. */
final class Reloader implements NodeConfig {
  private static final Logger LOG = LoggerFactory.getLogger(Reloader.class);

  private final ControlLoop control;
  private final Proxy proxy;
  private final Pools pools;
  private final boolean quiet;
  private volatile ConfigLayers sources;
  private volatile Map<String, Long> digests;
  private final Runnable applied;
  private Future<?> last = Future.succeededFuture();

  /** Sources that have been read and checked. */
  record Staged(
      ConfigLayers sources, LoadedConfig setup, Map<String, Long> digests, List<String> warnings) {
    Staged warning(List<String> more) {
      return new Staged(
          sources, setup, digests, Stream.concat(warnings.stream(), more.stream()).toList());
    }
  }

  Reloader(
      ControlLoop control,
      Proxy proxy,
      Pools pools,
      ConfigLayers sources,
      Map<String, Long> digests,
      boolean quiet,
      Runnable applied) {
    this.applied = applied;
    this.digests = digests;
    this.control = control;
    this.proxy = proxy;
    this.pools = pools;
    this.sources = sources;
    this.quiet = quiet;
    proxy.loaded().warnings().forEach(LOG::warn);
  }

  @Override
  public Config current() {
    return proxy.config();
  }

  @Override
  public List<String> changesTo(Generation.Content content) {
    return sources.changesTo(content);
  }

  @Override
  public Config under(Generation.Content content) {
    return sources.under(content);
  }

  @Override
  public Map<String, String> origins() {
    return sources.origins();
  }

  @Override
  public Map<String, Long> fileDigests() {
    return digests;
  }

  ConfigLayers sources() {
    return sources;
  }

  /** Applies a staged generation. If a reload or a SET came between, it is checked again. */
  Future<?> commit(Staged staged) {
    History history = staged.sources.history();
    Future<?> done =
        last.transform(
                before ->
                    sources.with(history).equals(staged.sources)
                        ? Future.succeededFuture(staged)
                        : control
                            .executeBlocking(() -> check(sources.with(history)))
                            .otherwise(staged))
            .map(this::apply)
            .onSuccess(warnings -> control.runBlocking(this::relog));
    last = done;
    return done;
  }

  @Override
  public Future<List<String>> reload() {
    return change(
        () -> {
          ConfigLayers next = sources.reread();
          return check(next).warning(next.shadowed());
        });
  }

  /** Reads the files that the settings name, and leaves the settings as they are. */
  Future<List<String>> reloadNamedFiles() {
    return change(() -> check(sources));
  }

  /** TLS stays unchanged between the two commands that set a key and its certificate. */
  @Override
  public Future<List<String>> set(Setting<?> setting, String value) {
    return change(
        () -> {
          ConfigLayers next = sources.with(setting, value);
          try {
            return check(next);
          } catch (ConfigException e) {
            if (!setting.name().matches(".*_tls_(key|cert)_file")
                || !Files.isReadable(Path.of(value))) {
              throw e;
            }
            return new Staged(
                next,
                proxy.loaded(),
                digests,
                List.of(
                    "TLS stays as it was until the key and the certificate match: "
                        + e.getMessage()));
          }
        });
  }

  private Future<List<String>> change(Callable<Staged> read) {
    Future<List<String>> done =
        last.transform(before -> control.executeBlocking(() -> withItsLog(read.call())))
            .map(
                staged -> {
                  List<String> warnings = apply(staged);
                  warnings.forEach(LOG::warn);
                  LOG.info("the configuration is reloaded");
                  return warnings;
                })
            .onFailure(
                failure -> LOG.error("the configuration stays as it was: {}", Causes.of(failure)));
    last = done;
    return done;
  }

  private Staged withItsLog(Staged staged) {
    Logs.apply(staged.setup.config(), quiet);
    return staged;
  }

  /** Reads and checks the files, and so must not run on an event loop. */
  Staged check(ConfigLayers next) {
    Config asked = next.config();
    Config running = proxy.config();
    List<String> warnings =
        Settings.global().stream()
            .filter(
                setting ->
                    setting.is(Setting.Trait.FIXED)
                        && !asked.get(setting).equals(running.get(setting)))
            .map(setting -> setting + " changes only with a restart")
            .toList();
    LoadedConfig loaded =
        proxy
            .loaded()
            .next(
                asked.withRestartOnlySettingsOf(running),
                next.users(),
                next.pushesSince(sources.history(), asked));
    return new Staged(
        next,
        loaded,
        FileDigests.of(loaded),
        Stream.of(warnings, next.overriding(), loaded.warnings()).flatMap(List::stream).toList());
  }

  private List<String> apply(Staged staged) {
    LoadedConfig before = proxy.loaded();

    sources = staged.sources;
    proxy.configure(staged.setup);
    pools.configure(staged.setup.config());
    if (!staged.setup.serverTls().sameAs(before.serverTls())) {
      pools.reconnect(null);
    }

    digests = staged.digests;
    applied.run();
    return staged.warnings;
  }

  /** A commit cannot fail, so a log that cannot be opened stays as it was. */
  private void relog() {
    try {
      Logs.apply(proxy.config(), quiet);
    } catch (ConfigException e) {
      LOG.error("the log stays as it was: {}", e.getMessage());
    }
  }
}
