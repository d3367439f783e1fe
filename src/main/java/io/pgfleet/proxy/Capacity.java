package io.pgfleet.proxy;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The sockets and the half-read messages of the whole process, against what it can hold. For any
 * thread.
 */
final class Capacity {
  static final String NO_SOCKETS = "no more connections allowed (out of file descriptors)";

  /** For jars, logs, the cluster and the files that a reload reads. */
  private static final int KEPT_DESCRIPTORS = 200;

  /** The launcher passes the limit, which Java would load its management classes to find. */
  private static final long MOST_SOCKETS =
      Math.max(50, Long.getLong("pgfleet.descriptors", Integer.MAX_VALUE) - KEPT_DESCRIPTORS);

  /** For server connections, cancel requests and the console. */
  private static final long SPARE_SOCKETS = Math.min(500, MOST_SOCKETS / 8);

  /**
   * Direct memory has the heap's limit unless it is given another, and a buffer may be half empty.
   */
  private static final long MOST_UNREAD = Runtime.getRuntime().maxMemory() / 4;

  private static final AtomicInteger SOCKETS = new AtomicInteger();
  private static final AtomicLong UNREAD = new AtomicLong();

  private Capacity() {}

  static void countSocket(int change) {
    SOCKETS.addAndGet(change);
  }

  /** Whether a client that has logged in would leave too few for the rest. */
  static boolean isFull() {
    return SOCKETS.get() >= MOST_SOCKETS - SPARE_SOCKETS;
  }

  static boolean isOutOfSockets() {
    return SOCKETS.get() >= MOST_SOCKETS;
  }

  /** Whether it is time to close those that are slow to log in. */
  static boolean isShortOfSockets() {
    return SOCKETS.get() >= MOST_SOCKETS - SPARE_SOCKETS - 16;
  }

  static void countUnread(int change) {
    UNREAD.addAndGet(change);
  }

  static boolean isOutOfMemory() {
    return UNREAD.get() > MOST_UNREAD;
  }
}
