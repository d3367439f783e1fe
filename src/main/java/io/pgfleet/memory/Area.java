package io.pgfleet.memory;

/** The two kinds of memory that the JVM limits apart. */
public enum Area {
  HEAP,
  DIRECT
}
