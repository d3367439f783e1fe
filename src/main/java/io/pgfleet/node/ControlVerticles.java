package io.pgfleet.node;

import io.pgfleet.budget.BudgetVerticle;
import io.pgfleet.endpoint.DnsVerticle;
import io.pgfleet.endpoint.HealthConnection;
import io.pgfleet.endpoint.HealthVerticle;
import io.pgfleet.endpoint.Resolver;
import io.pgfleet.fleet.FleetVerticle;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.server.LoadedConfig;
import io.vertx.core.Deployable;
import io.vertx.core.Vertx;
import java.util.List;
import java.util.function.Consumer;

/** The verticles that the control loop has from the start. The pools' come and go. */
final class ControlVerticles {
  final ControlVerticle control;
  final DnsVerticle dns;
  final HealthVerticle health;
  final BudgetVerticle budget;
  final FleetVerticle fleet;

  private Consumer<Boolean> endpointChanged = overturned -> {};

  ControlVerticles(Proxy proxy, Resolver resolver, int tag, String name) {
    control = new ControlVerticle(proxy.listeners());
    dns = new DnsVerticle(proxy::config, resolver::lookUp, this::changed);
    health =
        new HealthVerticle(() -> healthLogin(proxy.setup()), proxy::healthPasswords, this::changed);
    budget = new BudgetVerticle(tag, System::nanoTime, address -> health.health().lease(address));
    fleet = new FleetVerticle(tag, name);
  }

  /** Blocks until all have started. */
  void deployOn(Vertx loop) {
    for (Deployable verticle : List.of(control, dns, health, budget, fleet)) {
      loop.deployVerticle(verticle).await();
    }
  }

  /** The listener is told of each new address or role, and whether it overturns an earlier one. */
  void onEndpointChange(Consumer<Boolean> listener) {
    endpointChanged = listener;
  }

  private void changed(boolean overturned) {
    endpointChanged.accept(overturned);
  }

  private static HealthConnection.Login healthLogin(LoadedConfig loaded) {
    String user = loaded.config().healthUser();
    return new HealthConnection.Login(loaded.config(), user, loaded.access().secret(user));
  }
}
