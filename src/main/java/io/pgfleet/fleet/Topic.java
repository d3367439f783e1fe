package io.pgfleet.fleet;

/**
 * The kinds of request that nodes send each other. Their wire names are part of the fleet's
 * protocol, so a release may add a name but must not change one.
 */
public enum Topic {
  /** Checks that a node answers. */
  PING("ping"),
  /** Says that the sender is leaving the fleet. */
  GOODBYE("goodbye"),
  /** Makes a node forget an evicted one. */
  FORGET_NODE("forget"),
  /** Compares two nodes' views of the cluster, to find a split. */
  CLUSTER_VIEW("view"),
  /** The first step of a push: check and stage the new generation. */
  ROLLOUT_VALIDATE("rollout.validate"),
  /** The second step of a push: hold the databases that move. */
  ROLLOUT_HOLD("rollout.hold"),
  /** The last step of a push: store and apply the generation. */
  ROLLOUT_COMMIT("rollout.commit"),
  /** Ends a push without applying it. */
  ROLLOUT_ABORT("rollout.abort"),
  /** Asks the coordinator, or else the other voters, what became of an open ballot. */
  ROLLOUT_STATUS("rollout.status"),
  /** Fetches the generations, for a node that is behind. */
  ROLLOUT_HISTORY("rollout.history"),
  /** Fetches one generation by its hash. */
  ROLLOUT_GENERATION("rollout.generation"),
  /** Asks what a push would change on a node. */
  PUSH_PREVIEW("preview"),
  /** Forwards a cancel request to the node that issued its key. */
  CANCEL("cancel"),
  /** Says that a client has run DDL in a database. */
  CATALOG_CHANGED("catalog-changed"),
  /** Says that a server is on a new timeline, so that a node checks its servers now. */
  RECHECK_SERVERS("recheck"),
  /** Counts a database's clients, before a command such as DROP DATABASE. */
  COUNT_DATABASE_CLIENTS("database-clients"),
  /** Closes the idle server connections to a database. */
  CLOSE_IDLE_CONNECTIONS("database-close-idle"),
  /** Makes a node forget whether logins to a database work. */
  FORGET_DATABASE("database-forget"),
  /** Asks whether a node knows a database, before a fleet-wide pause. */
  HAS_DATABASE("has_database"),
  /** Pauses, resumes, disables or enables databases on a node. */
  SWITCHES("switches"),
  /** Begins a pause that ends by itself, and answers once no transaction is running. */
  TIMED_PAUSE("timed_pause"),
  /** Waits until a node in such a pause has a writable primary. */
  AWAIT_PRIMARY("await_primary"),
  /** Closes the clients that an operator has chosen. */
  KILL_CLIENTS("kill_clients"),
  /** Gives a node the orders that limit statements, and answers once it obeys them. */
  QUERY_LIMITS("query_limits"),
  /** Cancels the running executions of a statement. */
  CANCEL_QUERY("cancel_query"),
  /** Fetches a node's rows of a console table. */
  TABLE("table", true),
  /** Fetches a node's metrics. */
  METRICS("metrics", true),
  /** Fetches a node's problems. */
  PROBLEMS("problems", true),
  /** Fetches the recent samples of a node's pools. */
  POOL_HISTORY("pool_history", true);

  final String wireName;

  /** Whether a reply may be too long to encode or parse on the control loop. */
  final boolean hasLongReplies;

  Topic(String wireName) {
    this(wireName, false);
  }

  Topic(String wireName, boolean hasLongReplies) {
    this.wireName = wireName;
    this.hasLongReplies = hasLongReplies;
  }
}
