package io.pgfleet.node;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.config.Settings;
import io.pgfleet.config.Values;
import io.pgfleet.console.NodeComponents;
import io.pgfleet.endpoint.Address;
import io.pgfleet.fleet.Fact;
import io.pgfleet.fleet.FleetReplies;
import io.pgfleet.fleet.Member;
import io.pgfleet.fleet.Topic;
import io.pgfleet.proxy.client.Cancels;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Takes a cancel request to the node, or the configured peer, that issued its key. */
final class CancelRoutes {

  private final NodeComponents components;

  private CancelRoutes(NodeComponents components) {
    this.components = components;
  }

  static void connect(NodeComponents components) {
    CancelRoutes routes = new CancelRoutes(components);
    Cancels cancels = components.proxy().cancels();
    cancels.reachFleetBy((node, key) -> routes.onControl(() -> routes.carry(node, key)));
    cancels.findPeersBy(peer -> routes.onControl(() -> routes.addresses(peer)));
    components
        .fleet()
        .requests()
        .answer(
            Topic.CANCEL,
            request ->
                Future.fromCompletionStage(
                        cancels.deliver(request.getBinary("key")), components.control())
                    .map(new JsonObject()));

    routes.share();
    components.fleet().watch(routes::share);
  }

  private void share() {
    components.fleet().share(Fact.CANCEL_NODE, components.proxy().cancels().node());
  }

  private <T> CompletionStage<T> onControl(Supplier<Future<T>> task) {
    CompletableFuture<T> result = new CompletableFuture<>();
    components
        .control()
        .runOnContext(
            now -> task.get().onComplete(result::complete, result::completeExceptionally));
    return result;
  }

  /** Two nodes may have drawn the same number, so each that has it is asked. */
  private Future<FleetReplies> carry(int node, byte[] key) {
    List<Member> owners =
        components.fleet().members().stream()
            .filter(member -> Fact.CANCEL_NODE.of(member) == node)
            .toList();
    Duration timeout = components.proxy().config().get(Settings.CANCEL_WAIT_TIMEOUT);
    return components
        .fleet()
        .requests()
        .ask(
            owners,
            Topic.CANCEL,
            JsonObject.of("key", key),
            timeout.toMillis() == 0 ? Duration.ofMinutes(1) : timeout);
  }

  private Future<List<Address>> addresses(Values peer) {
    Supplier<@Nullable List<Address>> known =
        () -> components.dns().addresses(components.proxy().config(), peer);
    return components
        .until(() -> known.get() != null)
        .map(ready -> requireNonNullElse(known.get(), List.of()));
  }
}
