package io.pgfleet.proxy.client;

import io.pgfleet.pool.Pools;

/** What client connections need from the node that they run in. Any thread may use it. */
public interface ProxyHost {
  Pools pools();

  ConsoleHandler console();

  Cancels.Routes cancelRoutes();

  IdleConnectionCloser idleCloser();

  /** Tells the other nodes of DDL in a database, without waiting for them. */
  void catalogChanged(String database);
}
