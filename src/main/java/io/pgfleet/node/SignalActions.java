package io.pgfleet.node;

import io.pgfleet.console.NodeComponents;
import io.pgfleet.console.NodeControl;
import io.pgfleet.console.PoolCommands;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What each signal does, as in PgBouncer. */
final class SignalActions {
  private static final Logger LOG = LoggerFactory.getLogger(SignalActions.class);

  private final NodeComponents components;
  private final SystemdNotifier systemd;
  private final boolean drainOnTerm;

  SignalActions(NodeComponents components, SystemdNotifier systemd, boolean drainOnTerm) {
    this.systemd = systemd;
    this.components = components;
    this.drainOnTerm = drainOnTerm;
  }

  void install() {
    on(
        "TERM",
        () ->
            stop(
                "SIGTERM",
                drainOnTerm ? NodeControl.Stop.DRAIN : NodeControl.Stop.WAIT_FOR_CLIENTS,
                drainOnTerm ? "draining" : "waiting for all clients disconnect"));
    on(
        "INT",
        () ->
            stop(
                "SIGINT",
                NodeControl.Stop.WAIT_FOR_SERVERS,
                "waiting for all servers connections to be released"));
    on("USR1", this::pause);
    on("USR2", this::resume);
    on(
        "HUP",
        () -> {
          LOG.info("got SIGHUP, re-reading config");
          systemd.reloading(components.node()::reload);
        });
  }

  private void on(String signal, Runnable action) {
    Signals.on(signal, () -> components.control().runOnContext(now -> action.run()));
  }

  private void stop(String signal, NodeControl.Stop how, String meaning) {
    systemd.stopping();
    if (components.node().stopping() != null) {
      LOG.info("got {} while shutting down, fast exit", signal);
      components.node().stop(NodeControl.Stop.NOW);
    } else {
      LOG.info("got {}, shutting down, {}", signal, meaning);
      components.node().stop(how);
    }
  }

  private void pause() {
    if (components.pools().flags().allPaused()) {
      LOG.info("got SIGUSR1, but already paused/suspended");
    } else {
      LOG.info("got SIGUSR1, pausing all activity");
      new PoolCommands(components).pause(null);
    }
  }

  private void resume() {
    if (components.node().stopping() != null) {
      LOG.info("got SIGUSR2 while shutting down, ignoring");
    } else if (components.pools().flags().allPaused()) {
      LOG.info("got SIGUSR2, continuing from PAUSE");
      new PoolCommands(components).resume(null);
    } else {
      LOG.info("got SIGUSR2, but not paused/suspended");
    }
  }
}
