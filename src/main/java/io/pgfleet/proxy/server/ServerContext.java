package io.pgfleet.proxy.server;

import io.pgfleet.auth.CommandOutputs;
import io.pgfleet.config.Config;
import java.util.concurrent.Executor;

/** What the server connections of all event loops share. Any thread may use it. */
public interface ServerContext {
  LoadedConfig setup();

  default Config config() {
    return setup().config();
  }

  /** The next id for a connection, unique among the node's clients and servers. */
  long nextConnectionId();

  ServerLoop loop(int index);

  /** The clock of all connections, which the pools must share. */
  long nanoTime();

  CatalogWatches catalogs();

  LivenessOptions liveness();

  /** The outputs of {@code server_password_command}. */
  CommandOutputs passwords();

  /** Runs the key derivation of logins to servers. */
  Executor serverDerivation();

  DisconnectCounters disconnectCounters();
}
