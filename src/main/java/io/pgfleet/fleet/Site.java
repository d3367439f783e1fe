package io.pgfleet.fleet;

import io.vertx.core.Future;
import java.time.Duration;
import java.util.List;
import java.util.Set;

/** What a rollout asks of the node that it runs in. */
public interface Site {
  /** A history that this node has found valid, and could take on. */
  interface Change {
    /** What will not take effect here, or not last. */
    List<String> warnings();

    /**
     * Holds new transactions where the endpoint changes. Completes when the others have ended, or
     * fails and names them.
     */
    Future<?> hold(boolean force);

    /** Stores the history, then serves by it. */
    Future<?> commit();

    /** Ends the hold, and forgets the change. */
    void abort();
  }

  History history();

  /** Fails with the place and the cause if this node cannot use the history's last generation. */
  Future<Change> stage(History history);

  /** How long a hold may take. */
  Duration switchTimeout();

  /** The tags of nodes that a fence shows. */
  Set<Integer> fenced();
}
