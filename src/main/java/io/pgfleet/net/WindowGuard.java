package io.pgfleet.net;

import io.netty.channel.Channel;
import io.netty.channel.ChannelOption;
import io.netty.channel.epoll.EpollSocketChannel;
import java.util.concurrent.TimeUnit;

/**
 * Keeps a peer that has {@code tcp_user_timeout} from taking us for dead while we do not read.
 * Linux ends a connection whose window stays shut for that long. So a socket that is held back is
 * still read a little at each tick, until the window has opened and the peer has sent again.
 */
final class WindowGuard {
  /** How long the window may stay shut before reading begins. The peer waits for six seconds. */
  private static final long MAX_SILENCE_MILLIS = 2000;

  /**
   * Linux opens the window once a sixteenth of the buffer and a whole segment are free. It frees
   * memory in pieces of varying size, so reading an eighth is usually enough, but not always.
   */
  private static final int BUFFER_SHARE = 8;

  private static final int MIN_BYTES = 128 << 10;

  private final Channel channel;

  /** When the last tick began a read, or found that the socket was not held back. */
  private long lastReadAt = System.nanoTime();

  private long bytesToRead;

  WindowGuard(Channel channel) {
    this.channel = channel;
  }

  void read(int bytes) {
    bytesToRead = Math.max(0, bytesToRead - bytes);
  }

  /** Asks for the next read, if one is owed and would not come by itself. */
  void readOwed() {
    if (bytesToRead > 0 && !channel.config().isAutoRead()) {
      channel.read();
    }
  }

  /** To be called several times a second while the socket is in use. */
  void tick(long now) {
    if (channel.config().isAutoRead() || !channel.isActive()) {
      lastReadAt = now;
      bytesToRead = 0;
    } else if (silenceMillis(now) >= MAX_SILENCE_MILLIS) {
      lastReadAt = now;
      int buffer = channel.config().getOption(ChannelOption.SO_RCVBUF);
      bytesToRead = Math.max(MIN_BYTES, buffer / BUFFER_SHARE);
      readOwed();
    }
  }

  /**
   * Returns how long ago the kernel last took data from the peer. Only the native transport can
   * ask, so any other assumes that the last read opened the window.
   */
  private long silenceMillis(long now) {
    return channel instanceof EpollSocketChannel socket
        ? socket.tcpInfo().lastDataRecv()
        : TimeUnit.NANOSECONDS.toMillis(now - lastReadAt);
  }
}
