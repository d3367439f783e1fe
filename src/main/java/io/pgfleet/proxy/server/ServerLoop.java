package io.pgfleet.proxy.server;

import io.netty.channel.EventLoop;
import io.pgfleet.endpoint.Address;
import io.pgfleet.net.BufferedSocket;
import java.time.Duration;
import java.util.concurrent.Executor;
import java.util.function.Consumer;

/** An event loop, as the server connections that it owns use it. */
public interface ServerLoop extends Executor {
  ServerContext context();

  EventLoop eventLoop();

  /** Whether the calling thread is this loop's. */
  default boolean isCurrent() {
    return eventLoop().inEventLoop();
  }

  /** Runs a task on this loop after a time. A time of zero means never. */
  java.util.concurrent.Future<?> after(Duration time, Runnable task);

  /** Connects, and calls back on this loop before anything can be read. */
  void connect(Address address, Consumer<BufferedSocket> connected, Consumer<Throwable> failed);

  /** Frees memory that this loop's clients hold. */
  void relieveMemory();
}
