package io.pgfleet.proxy.internal.server;

import io.pgfleet.proxy.internal.login.StartupParameters;

/** A waiter that needs a server connection of its own, opened with its startup parameters. */
public interface ReplicationClient {
  StartupParameters startup();
}
