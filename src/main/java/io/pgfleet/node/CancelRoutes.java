package io.pgfleet.node;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Values;
import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.DnsCache;
import io.pgfleet.fleet.Fact;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Member;
import io.pgfleet.fleet.Topic;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.client.Cancels;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletionStage;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Takes a cancel request to the node, or the configured peer, that issued its key. */
final class CancelRoutes implements Cancels.Routes {

  private final ControlLoop control;
  private final Proxy proxy;
  private final DnsCache dns;
  private final Fleet fleet;

  CancelRoutes(ControlLoop control, Proxy proxy, DnsCache dns, Fleet fleet) {
    this.control = control;
    this.proxy = proxy;
    this.dns = dns;
    this.fleet = fleet;
    fleet.answer(
        Topic.CANCEL,
        request ->
            control.when(proxy.cancels.deliver(request.getBinary("key"))).map(new JsonObject()));
    share();
    fleet.watch(this::share);
  }

  @Override
  public CompletionStage<?> toNode(int node, byte[] key) {
    return control.submit(() -> carry(node, key));
  }

  @Override
  public CompletionStage<List<Address>> addressesOf(Values peer) {
    return control.submit(() -> addresses(peer));
  }

  private void share() {
    fleet.share(Fact.CANCEL_NODE, proxy.cancels.node());
  }

  /** Two nodes may have drawn the same number, so each that has it is asked. */
  private Future<?> carry(int node, byte[] key) {
    List<Member> owners =
        fleet.livingMembers().stream()
            .filter(member -> Fact.CANCEL_NODE.of(member) == node)
            .toList();
    Duration timeout = proxy.config().get(Settings.CANCEL_WAIT_TIMEOUT);
    return fleet
        .requests()
        .askEvenIfSilent(
            owners,
            Topic.CANCEL,
            JsonObject.of("key", key),
            timeout.toMillis() == 0 ? Duration.ofMinutes(1) : timeout);
  }

  private Future<List<Address>> addresses(Values peer) {
    Supplier<@Nullable List<Address>> known = () -> dns.addresses(proxy.config(), peer);
    return control
        .until(() -> known.get() != null)
        .map(ready -> requireNonNullElse(known.get(), List.of()));
  }
}
