package io.pgfleet.net;

import io.netty.channel.Channel;
import io.netty.channel.ChannelOption;
import java.util.concurrent.TimeUnit;

/**
 * Keeps a peer that has {@code tcp_user_timeout} from taking us for dead while we do not read.
 * Linux ends a connection whose window stays shut for that long, so a socket that is held back is
 * still read a little, just enough for the window to open.
 */
final class WindowGuard {
  /** Two of these may pass between openings, and the peer waits for six seconds. */
  private static final long PERIOD_MILLIS = 2000;

  /** Linux opens the window once a sixteenth of the buffer and a whole segment are free. */
  private static final int BUFFER_SHARE = 8;

  private static final int MIN_BYTES = 128 << 10;

  private final Channel channel;
  private long lastRound = System.nanoTime();
  private long read;
  private long owed;

  WindowGuard(Channel channel) {
    this.channel = channel;
  }

  void read(int bytes) {
    read += bytes;
    owed = Math.max(0, owed - bytes);
  }

  /** Asks for the next read, if one is owed and would not come by itself. */
  void readOwed() {
    if (owed > 0 && !channel.config().isAutoRead()) {
      channel.read();
    }
  }

  /** To be called several times a second while the socket is in use. */
  void tick(long now) {
    if (now - lastRound < TimeUnit.MILLISECONDS.toNanos(PERIOD_MILLIS) || !channel.isActive()) {
      return;
    }
    owed = channel.config().isAutoRead() ? 0 : Math.max(0, opening() - read);
    lastRound = now;
    read = 0;
    readOwed();
  }

  private int opening() {
    int buffer = channel.config().getOption(ChannelOption.SO_RCVBUF);
    return Math.max(MIN_BYTES, buffer / BUFFER_SHARE);
  }
}
