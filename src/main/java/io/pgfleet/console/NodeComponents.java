package io.pgfleet.console;

import io.pgfleet.budget.Budget;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.endpoint.DnsCache;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.server.SocketView;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/** The parts of a node that the console looks at and acts on. */
public record NodeComponents(
    Context control,
    Proxy proxy,
    Pools pools,
    Budget budget,
    DnsCache dns,
    Fleet fleet,
    NodeControl node) {
  private static final long POLL_MILLIS = 5;

  Config config() {
    return proxy.config();
  }

  Future<List<SocketView>> clients() {
    return onControlLoop(proxy.clients());
  }

  /** Runs a task on the control loop, and gives its result on the caller's context. */
  public <T> Future<T> onControl(Supplier<Future<T>> task, Context caller) {
    CompletableFuture<T> result = new CompletableFuture<>();
    control.runOnContext(
        now ->
            Future.succeededFuture(task)
                .compose(Supplier::get)
                .onComplete(result::complete, result::completeExceptionally));
    return Future.fromCompletionStage(result, caller);
  }

  public <T> Future<T> onControlLoop(CompletionStage<T> stage) {
    return Future.fromCompletionStage(stage, control);
  }

  /** Completes once the condition holds, or fails with what it throws. */
  public Future<Void> until(BooleanSupplier condition) {
    Promise<Void> met = Promise.promise();
    control
        .owner()
        .setPeriodic(
            1,
            POLL_MILLIS,
            timer -> {
              try {
                if (condition.getAsBoolean()) {
                  met.complete();
                }
              } catch (CommandException | ConfigException e) {
                met.fail(e);
              }
              if (met.future().isComplete()) {
                control.owner().cancelTimer(timer);
              }
            });
    return met.future();
  }
}
