package io.pgfleet.pool;

/** Makes the connections of one pool. */
public interface ConnectionFactory {
  /** A connection that has not started yet. Called on the control loop. */
  Slot create(Slot.OpenRequest order);

  /** What was learned from earlier connections no longer holds. */
  void forget();

  /** One that logs in to a standby with the same credentials. */
  default ConnectionFactory forStandby() {
    return this;
  }
}
