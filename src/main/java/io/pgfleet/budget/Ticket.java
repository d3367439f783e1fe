package io.pgfleet.budget;

/**
 * A shared advisory lock on a node's health connection. Its two keys are part of the fleet's
 * protocol.
 */
record Ticket(int kind, int number) {
  /** Stands for the backend whose pid is the number. */
  static final int BACKEND = 0x70666C01;

  /** Stands for a backend that is being opened; the number is a serial. */
  static final int OPENING = 0x70666C02;

  /** Says that the node whose tag is the number is connected to this server. */
  static final int PRESENT = 0x70666C03;

  /** Says that the node whose tag is the number has clients that want a connection. */
  static final int DEMAND = 0x70666C04;

  /** Identifies the node that holds it; the number is a hash of its name or cluster address. */
  static final int MARK = 0x70666C05;
}
