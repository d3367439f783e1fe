package io.pgfleet.fleet;

import io.vertx.core.Future;
import java.time.Duration;
import java.util.List;
import java.util.Set;

/** A node that takes on every generation, and keeps it in memory. */
public final class MemoryRolloutTarget implements RolloutTarget {
  private History history = History.NONE;

  @Override
  public History history() {
    return history;
  }

  @Override
  public Future<Change> stage(History next) {
    return Future.succeededFuture(
        new Change() {
          @Override
          public List<String> warnings() {
            return List.of();
          }

          @Override
          public Future<?> hold(boolean force) {
            return Future.succeededFuture();
          }

          @Override
          public Future<?> commit() {
            history = next;
            return Future.succeededFuture();
          }

          @Override
          public void abort() {}
        });
  }

  @Override
  public Duration switchTimeout() {
    return Duration.ofSeconds(10);
  }

  @Override
  public Set<Integer> unreachableOnFence() {
    return Set.of();
  }
}
