package io.pgfleet.console;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.server.SocketView;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;

/** Waits on the control loop until no transaction of some held databases is running. */
public record TransactionWait(ControlLoop control, Proxy proxy, Predicate<String> databases) {
  /** The wait polls this often, since held clients wait for it. */
  private static final long POLL_MILLIS = 3;

  /**
   * Completes when the transactions have ended, or the hold is {@code over}. After the timeout it
   * completes with {@code force}, and otherwise fails with the names of the clients.
   */
  public Future<Void> await(Duration timeout, boolean force, BooleanSupplier over) {
    Promise<Void> ended = Promise.promise();
    poll(System.nanoTime() + timeout.toNanos(), force, over, ended);
    return ended.future();
  }

  private void poll(long deadline, boolean force, BooleanSupplier over, Promise<Void> ended) {
    control
        .when(proxy.working(databases))
        .onSuccess(
            blockers -> {
              boolean late = System.nanoTime() - deadline > 0;
              if (over.getAsBoolean()
                  || (blockers.isEmpty() && !proxy.isFinishingFor(databases))
                  || (late && force)) {
                ended.complete();
              } else if (late) {
                ended.fail(SocketView.blocking(blockers));
              } else {
                control.vertx().setTimer(POLL_MILLIS, later -> poll(deadline, force, over, ended));
              }
            });
  }
}
