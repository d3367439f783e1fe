package io.pgfleet.node;

import io.pgfleet.net.Sockets;
import io.pgfleet.pool.Pools;
import io.vertx.core.Context;
import io.vertx.core.VerticleBase;
import java.util.List;
import java.util.concurrent.Executor;

/**
 * The context on which the pools are planned and commands run, and the parent of the pools'
 * verticles.
 */
final class ControlVerticle extends VerticleBase implements Pools.Loops {
  private final List<Pools.Loop> listeners;

  ControlVerticle(List<? extends Pools.Loop> listeners) {
    this.listeners = List.copyOf(listeners);
  }

  Context context() {
    return context;
  }

  @Override
  public Executor control() {
    return task -> context.runOnContext(now -> task.run());
  }

  @Override
  public boolean isOnControl() {
    return Sockets.loopOf(context).inEventLoop();
  }

  @Override
  public List<Pools.Loop> loops() {
    return listeners;
  }

  @Override
  public long nanoTime() {
    return System.nanoTime();
  }

  @Override
  public long epochMillis() {
    return System.currentTimeMillis();
  }
}
