package io.pgfleet.net;

import java.util.concurrent.atomic.AtomicInteger;

/** The sockets of the whole process, against what it can have. For any thread. */
public final class SocketLimit {

  /** For jars, logs, the cluster and the files that a reload reads. */
  private static final int KEPT_DESCRIPTORS = 200;

  /** The launcher passes the limit, which Java would load its management classes to find. */
  private static final long MAX_SOCKETS =
      Math.max(50, Long.getLong("pgfleet.descriptors", Integer.MAX_VALUE) - KEPT_DESCRIPTORS);

  /** For server connections, cancel requests and the console. */
  private static final long SPARE_SOCKETS = Math.min(500, MAX_SOCKETS / 8);

  private static final AtomicInteger SOCKETS = new AtomicInteger();

  private SocketLimit() {}

  static void countSocket(int change) {
    SOCKETS.addAndGet(change);
  }

  /** Whether a client that has logged in would leave too few for the rest. */
  public static boolean isFull() {
    return SOCKETS.get() >= MAX_SOCKETS - SPARE_SOCKETS;
  }

  public static boolean isOutOfSockets() {
    return SOCKETS.get() >= MAX_SOCKETS;
  }

  /** Whether it is time to close those that are slow to log in. */
  public static boolean isShortOfSockets() {
    return SOCKETS.get() >= MAX_SOCKETS - SPARE_SOCKETS - 16;
  }
}
