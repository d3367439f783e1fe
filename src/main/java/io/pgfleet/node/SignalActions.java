package io.pgfleet.node;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.console.Lifecycle;
import io.pgfleet.console.NodeConfig;
import io.pgfleet.console.PoolCommands;
import io.pgfleet.pool.Pools;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gives each signal the effect that it has in PgBouncer. */
record SignalActions(
    ControlLoop control,
    Pools pools,
    Lifecycle lifecycle,
    NodeConfig nodeConfig,
    PoolCommands poolCommands,
    SystemdNotifier systemd,
    Node.Launch launch) {
  private static final Logger LOG = LoggerFactory.getLogger(SignalActions.class);

  void install() {
    stopOn(
        "TERM",
        launch.drainOnTerm(),
        Lifecycle.Stop.WAIT_FOR_CLIENTS,
        "waiting for all clients disconnect");
    stopOn(
        "INT",
        launch.drainOnInt(),
        Lifecycle.Stop.WAIT_FOR_SERVERS,
        "waiting for all servers connections to be released");
    on("USR1", this::pause);
    on("USR2", this::resume);
    on(
        "HUP",
        () -> {
          LOG.info("got SIGHUP, re-reading config");
          systemd.reloading(nodeConfig::reload);
        });
  }

  private void on(String signal, Runnable action) {
    Signals.on(signal, () -> control.execute(action));
  }

  private void stopOn(String signal, boolean drains, Lifecycle.Stop otherwise, String meaning) {
    on(
        signal,
        () ->
            stop(
                "SIG" + signal,
                drains ? Lifecycle.Stop.DRAIN : otherwise,
                drains ? "draining" : meaning));
  }

  private void stop(String signal, Lifecycle.Stop how, String meaning) {
    systemd.stopping();
    if (lifecycle.stopping() != null) {
      LOG.info("got {} while shutting down, fast exit", signal);
      lifecycle.stop(Lifecycle.Stop.NOW);
    } else {
      LOG.info("got {}, shutting down, {}", signal, meaning);
      lifecycle.stop(how);
    }
  }

  private void pause() {
    if (pools.flags().allPaused()) {
      LOG.info("got SIGUSR1, but already paused/suspended");
    } else {
      LOG.info("got SIGUSR1, pausing all activity");
      poolCommands.pause(null);
    }
  }

  private void resume() {
    if (lifecycle.stopping() != null) {
      LOG.info("got SIGUSR2 while shutting down, ignoring");
    } else if (pools.flags().allPaused()) {
      LOG.info("got SIGUSR2, continuing from PAUSE");
      poolCommands.resume(null);
    } else {
      LOG.info("got SIGUSR2, but not paused/suspended");
    }
  }
}
