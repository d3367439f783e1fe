package io.pgfleet.proxy.client;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.pool.Lane;
import io.pgfleet.pool.Pool;
import org.jspecify.annotations.Nullable;

/** The pool that a client is in. A reload can change which that is, by forcing another user. */
final class PoolMembership {
  private final ClientConnection connection;
  private Lane lane;

  /** The configuration under which its pool was last known to be the right one. */
  private Config config;

  PoolMembership(ClientConnection connection, Config config, Lane lane) {
    this.connection = connection;
    this.config = config;
    this.lane = lane;
  }

  Lane lane() {
    return lane;
  }

  Pool pool() {
    return lane.pool();
  }

  private @Nullable Database entry() {
    return connection.proxy().config().database(connection.database);
  }

  boolean isRemoved() {
    return entry() == null;
  }

  /** Whether a new login of this client would get the same pool. */
  boolean isInRightPool() {
    Database entry = entry();
    return entry != null && pool().key().user().equals(userOf(entry));
  }

  /** The opposite of {@link #isInRightPool}, at no cost unless there has been a reload. */
  @SuppressWarnings("ReferenceEquality") // On the query path; a reload makes another object.
  boolean isOutdated() {
    Config latest = connection.proxy().config();
    if (latest == config) {
      return false;
    }
    config = latest;
    return !isInRightPool();
  }

  /** Moves the client to the pool that a new login would get, and returns whether it could. */
  boolean move() {
    Database entry = entry();
    Pool next = entry == null ? null : connection.proxy().pools().enter(entry, userOf(entry));
    if (next != null) {
      pool().leave();
      lane = next.lane(lane.index());
    }
    return next != null;
  }

  private String userOf(Database entry) {
    return requireNonNullElse(entry.forcedUser(), connection.user);
  }
}
