package io.pgfleet.memory;

/** The two kinds of memory, for which the JVM has separate limits. */
public enum Area {
  HEAP,
  DIRECT
}
