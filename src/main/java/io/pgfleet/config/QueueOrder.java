package io.pgfleet.config;

/** The values of {@code pool_queue}. */
public enum QueueOrder {
  FAIR,
  FIFO
}
