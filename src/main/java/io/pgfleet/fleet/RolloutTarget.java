package io.pgfleet.fleet;

import io.vertx.core.Future;
import java.time.Duration;
import java.util.List;
import java.util.Set;

/** What a rollout asks of the node that it runs in. */
public interface RolloutTarget {
  /** A history that this node has validated, and is ready to commit. */
  interface Change {
    /** Returns what will not take effect on this node, or will not last. */
    List<String> warnings();

    /**
     * Holds new transactions of the databases that move. It completes when their running
     * transactions have ended, or fails and names them.
     */
    Future<?> hold(boolean force);

    /** Stores the history, and then applies its last generation. */
    Future<?> commit();

    /** Ends the hold, and forgets the change. */
    void abort();
  }

  History history();

  /** Fails with the place and the cause if this node cannot use the history's last generation. */
  Future<Change> stage(History history);

  /**
   * As {@link #stage}, for a history that the fleet has decided without this node. A node with
   * nowhere to store it must still serve by it.
   */
  default Future<Change> stageDecided(History history) {
    return stage(history);
  }

  /** One line if the last commit could not store its history, and otherwise none. */
  default List<String> commitWarnings() {
    return List.of();
  }

  /** How long a hold may take. */
  Duration switchTimeout();

  /** Returns the tags of the nodes that a fence shows as alive, but this node cannot reach. */
  Set<Integer> unreachableOnFence();
}
