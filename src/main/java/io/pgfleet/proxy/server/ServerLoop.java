package io.pgfleet.proxy.server;

import io.netty.channel.EventLoop;
import java.time.Duration;
import java.util.concurrent.Executor;

/** An event loop, as the server connections that it owns use it. */
public interface ServerLoop extends Executor, Connector {
  ServerContext context();

  EventLoop eventLoop();

  default long nanoTime() {
    return context().nanoTime();
  }

  /** Whether the calling thread is this loop's. */
  default boolean isCurrent() {
    return eventLoop().inEventLoop();
  }

  /** Runs a task on this loop after a time. A time of zero means never. */
  java.util.concurrent.Future<?> after(Duration time, Runnable task);

  /** Frees memory that this loop's clients hold. */
  void relieveMemory();
}
