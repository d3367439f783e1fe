package io.pgfleet.net;

import java.util.concurrent.atomic.AtomicInteger;

/** Counts the sockets of the whole process against its limit. Any thread may use it. */
public final class SocketLimit {

  /** This many file descriptors are reserved for jars, logs, the cluster and reloads. */
  private static final int KEPT_DESCRIPTORS = 200;

  /** The launcher passes the limit, which Java would load its management classes to find. */
  private static final long MAX_SOCKETS =
      Math.max(50, Long.getLong("pgfleet.descriptors", Integer.MAX_VALUE) - KEPT_DESCRIPTORS);

  /** Sockets that are reserved for server connections, cancel requests and the console. */
  private static final long SPARE_SOCKETS = Math.min(500, MAX_SOCKETS / 8);

  private static final AtomicInteger SOCKETS = new AtomicInteger();

  private SocketLimit() {}

  static void countSocket(int change) {
    SOCKETS.addAndGet(change);
  }

  /** Whether one more logged-in client would leave too few sockets for everything else. */
  public static boolean isFull() {
    return SOCKETS.get() >= MAX_SOCKETS - SPARE_SOCKETS;
  }

  public static boolean isOutOfSockets() {
    return SOCKETS.get() >= MAX_SOCKETS;
  }

  /** Whether sockets are so scarce that clients which are slow to log in must be closed. */
  public static boolean isShortOfSockets() {
    return SOCKETS.get() >= MAX_SOCKETS - SPARE_SOCKETS - 16;
  }
}
