package io.pgfleet.proxy.client;

import io.pgfleet.endpoint.Address;
import io.pgfleet.pool.Pool;
import java.util.concurrent.CompletionStage;

/**
 * Closes the fleet's idle connections to a database, so that a client's DROP DATABASE or similar
 * command can succeed.
 */
public interface IdleConnectionCloser {

  /** The state of the database's connections when the fleet was asked to close them. */
  enum Outcome {
    /** A client is connected to it, and so nothing was closed. */
    IN_USE,
    /** Connections to it are closing, or are about to be idle. */
    CLOSING,
    VACANT
  }

  /**
   * Closes the idle connections to a database, unless a client uses it. The one who asks, a client
   * of {@code own}, does not count. Any thread may call it, and it does not fail.
   */
  CompletionStage<Outcome> vacate(String database, Address server, Pool own);

  /** Has the fleet forget whether a login to that database works. Any thread may call it. */
  void forget(String database, Address server);
}
