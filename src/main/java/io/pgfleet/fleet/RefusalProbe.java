package io.pgfleet.fleet;

import io.netty.util.concurrent.DefaultThreadFactory;
import io.pgfleet.config.HostPort;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * Finds out whether a port refuses connections. It uses the JDK's sockets, whose exception for a
 * refusal has a type of its own; Netty's native transport uses that type for a blocked route too.
 */
final class RefusalProbe {
  private static final int TIMEOUT_MILLIS = 1000;
  private static final int MAX_AT_ONCE = 64;

  /** A probe that finds no thread is dropped, since the next beat repeats it. */
  private final Executor threads =
      new ThreadPoolExecutor(
          0,
          MAX_AT_ONCE,
          10,
          TimeUnit.SECONDS,
          new SynchronousQueue<>(),
          new DefaultThreadFactory("fleet-probe", true),
          new ThreadPoolExecutor.DiscardPolicy());

  /** Tries to connect on another thread, which runs the action if the connection is refused. */
  void ifRefused(HostPort place, Runnable action) {
    threads.execute(
        () -> {
          if (refuses(place)) {
            action.run();
          }
        });
  }

  static boolean refuses(HostPort place) {
    try (Socket socket = new Socket(Proxy.NO_PROXY)) {
      socket.connect(new InetSocketAddress(place.host(), place.port()), TIMEOUT_MILLIS);
      return false;
    } catch (IOException e) {
      return e instanceof ConnectException;
    }
  }
}
