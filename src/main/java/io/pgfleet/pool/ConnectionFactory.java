package io.pgfleet.pool;

/** Makes the connections of one pool. */
public interface ConnectionFactory {
  /** Makes a connection that has not started yet. It is called on the control loop. */
  Slot create(Slot.OpenRequest order);

  /** Forgets what was learned from earlier connections. */
  void forget();

  /** Returns a factory that logs in to a standby with the same credentials. */
  default ConnectionFactory forStandby() {
    return this;
  }
}
