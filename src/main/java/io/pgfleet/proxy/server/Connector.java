package io.pgfleet.proxy.server;

import io.pgfleet.endpoint.Address;
import io.pgfleet.net.BufferedSocket;
import java.util.function.Consumer;

/** Opens sockets for one event loop. */
public interface Connector {
  /** Connects, and calls back on that loop before anything can be read. */
  void connect(Address address, Consumer<BufferedSocket> connected, Consumer<Throwable> failed);
}
