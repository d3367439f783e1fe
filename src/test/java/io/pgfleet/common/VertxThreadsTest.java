package io.pgfleet.common;

import static org.assertj.core.api.Assertions.assertThat;

import io.vertx.core.Vertx;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Test;

class VertxThreadsTest {
  @Test
  void aWorkerThatOutlivesItsVertxEndsQuietly() throws InterruptedException {
    Vertx vertx = Vertx.vertx();
    CompletableFuture<Thread> worker = new CompletableFuture<>();
    Semaphore finish = new Semaphore(0);
    vertx
        .executeBlocking(
            () -> {
              worker.complete(Thread.currentThread());
              finish.acquireUninterruptibly();
              return "late";
            },
            false)
        .onComplete(result -> {});
    worker.join();
    vertx.close().await();

    List<Throwable> uncaught = new CopyOnWriteArrayList<>();
    Thread.UncaughtExceptionHandler before = Thread.getDefaultUncaughtExceptionHandler();
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> uncaught.add(failure));
    finish.release();
    worker.join().join();
    Thread.setDefaultUncaughtExceptionHandler(before);
    assertThat(uncaught).isEmpty();
  }
}
