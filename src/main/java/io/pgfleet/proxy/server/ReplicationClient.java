package io.pgfleet.proxy.server;

/** A waiter that needs a server connection of its own, opened with its startup parameters. */
public interface ReplicationClient {
  StartupParameters startup();
}
