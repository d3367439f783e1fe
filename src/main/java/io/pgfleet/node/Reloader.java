package io.pgfleet.node;

import io.pgfleet.config.Config;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.Setup;
import io.vertx.core.Context;
import io.vertx.core.Future;
import java.util.List;
import java.util.function.UnaryOperator;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Changes a running node's configuration: all of it or none, and one change at a time. */
final class Reloader {
  private static final Logger LOG = LoggerFactory.getLogger(Reloader.class);

  private final Context control;
  private final Proxy proxy;
  private final Pools pools;
  private final boolean quiet;
  private Sources sources;
  private Future<?> last = Future.succeededFuture();

  /** Sources that have been read and checked. */
  private record Staged(Sources sources, Setup setup, List<String> warnings) {}

  Reloader(Context control, Proxy proxy, Pools pools, Sources sources, boolean quiet) {
    this.control = control;
    this.proxy = proxy;
    this.pools = pools;
    this.sources = sources;
    this.quiet = quiet;
  }

  /** Gives warnings about what was read and does not take effect. */
  Future<List<String>> change(UnaryOperator<Sources> edit) {
    Future<List<String>> done =
        last.transform(before -> control.executeBlocking(() -> check(edit.apply(sources))))
            .map(this::apply)
            .onFailure(
                failure ->
                    LOG.error("the configuration stays as it was: {}", failure.getMessage()));
    last = done;
    return done;
  }

  /** Reads files, so not for an event loop. */
  private Staged check(Sources next) {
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
    return new Staged(next, Setup.of(asked.keepingFixed(running)), warnings);
  }

  private List<String> apply(Staged checked) {
    Setup before = proxy.setup();
    Logs.apply(checked.setup.config(), quiet);
    sources = checked.sources;
    proxy.configure(checked.setup);
    pools.configure(checked.setup.config());
    if (!checked.setup.serverTls().sameAs(before.serverTls())) {
      pools.reconnect(null);
    }
    checked.warnings.forEach(LOG::warn);
LOG.info("the configuration is reloaded");
    return checked.warnings;
  }
}
