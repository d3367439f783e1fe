package io.pgfleet.common;

import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import io.vertx.core.Vertx;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/** The one thread on which pools are planned, commands run and the fleet is followed. */
public record ControlLoop(Context context) implements Executor {
  private static final long POLL_MILLIS = 5;

  public Vertx vertx() {
    return context.owner();
  }

  @Override
  public void execute(Runnable task) {
    context.runOnContext(now -> task.run());
  }

  /** Runs a task on a worker, after the earlier ones, and gives its result on this loop. */
  public <T> Future<T> executeBlocking(Callable<T> task) {
    return context.executeBlocking(task);
  }

  public Future<Object> runBlocking(Runnable task) {
    return executeBlocking(Executors.callable(task));
  }

  /** Runs a task on this loop. Any thread may call it. */
  public <T> CompletionStage<T> submit(Supplier<Future<T>> task) {
    CompletableFuture<T> result = new CompletableFuture<>();
    execute(
        () ->
            Future.succeededFuture(task)
                .compose(Supplier::get)
                .onComplete(result::complete, result::completeExceptionally));
    return result;
  }

  /** Runs a task on this loop, and gives its result on the caller's context. */
  public <T> Future<T> call(Supplier<Future<T>> task, Context caller) {
    return Future.fromCompletionStage(submit(task), caller);
  }

  /** Gives the result of another thread's work on this loop. */
  public <T> Future<T> when(CompletionStage<T> stage) {
    return Future.fromCompletionStage(stage, context);
  }

  /** Completes once the condition holds, or fails with what it throws. */
  public Future<Void> until(BooleanSupplier condition) {
    Promise<Void> met = Promise.promise();
    vertx()
        .setPeriodic(
            1,
            POLL_MILLIS,
            timer -> {
              try {
                if (condition.getAsBoolean()) {
                  met.complete();
                }
              } catch (RuntimeException e) {
                met.fail(e);
              }
              if (met.future().isComplete()) {
                vertx().cancelTimer(timer);
              }
            });
    return met.future();
  }
}
