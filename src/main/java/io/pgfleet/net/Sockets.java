package io.pgfleet.net;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelException;
import io.netty.channel.ChannelOption;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.EventLoop;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.channel.WriteBufferWaterMark;
import io.netty.channel.epoll.AbstractEpollStreamChannel;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.epoll.EpollDomainSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.kqueue.KQueueDomainSocketChannel;
import io.netty.channel.unix.PeerCredentials;
import io.netty.channel.unix.Socket;
import io.pgfleet.common.Causes;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.vertx.core.Context;
import io.vertx.core.http.HttpConnection;
import io.vertx.core.internal.ContextInternal;
import io.vertx.core.internal.net.NetSocketInternal;
import io.vertx.core.net.NetSocket;
import io.vertx.core.net.impl.ConnectionBase;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.FileSystems;
import java.nio.file.attribute.UserPrincipalLookupService;
import org.jspecify.annotations.Nullable;

/** Takes connections over from Vert.x, whose own handler would copy every read to the heap. */
public final class Sockets {
  private static final WriteBufferWaterMark WRITE_LIMITS =
      new WriteBufferWaterMark(64 << 10, 192 << 10);
  private static final RecvByteBufAllocator READS =
      new AdaptiveRecvByteBufAllocator(1024, 2048, 128 << 10).maxMessagesPerRead(4);

  private Sockets() {}

  public static EventLoop loopOf(Context context) {
    return ((ContextInternal) context).nettyEventLoop();
  }

  public static Channel channelOf(NetSocket socket) {
    return ((NetSocketInternal) socket).channelHandlerContext().channel();
  }

  public static Channel channelOf(HttpConnection connection) {
    return ((ConnectionBase) connection).channel();
  }

  public static BufferedSocket take(NetSocket accepted, Config config) {
    Channel channel = channelOf(accepted);
    channel
        .config()
        .setAllocator(PooledByteBufAllocator.DEFAULT)
        .setRecvByteBufAllocator(READS)
        .setWriteBufferWaterMark(WRITE_LIMITS);
    if (channel.isActive()) {
      tune(channel, config);
    }
    BufferedSocket socket = new BufferedSocket(channel);
    channel.pipeline().replace("handler", BufferedSocket.NAME, socket);
    return socket;
  }

  private static void tune(Channel channel, Config config) {
    try {
      set(channel, ChannelOption.SO_SNDBUF, config.get(Settings.TCP_SOCKET_BUFFER));
      set(channel, ChannelOption.SO_RCVBUF, config.get(Settings.TCP_SOCKET_BUFFER));
      if (channel.localAddress() instanceof InetSocketAddress) {
        channel.config().setOption(ChannelOption.SO_KEEPALIVE, config.get(Settings.TCP_KEEPALIVE));
      }
      if (channel instanceof EpollSocketChannel) {
        set(channel, EpollChannelOption.TCP_KEEPCNT, config.get(Settings.TCP_KEEPCNT));
        set(channel, EpollChannelOption.TCP_KEEPIDLE, config.get(Settings.TCP_KEEPIDLE));
        set(channel, EpollChannelOption.TCP_KEEPINTVL, config.get(Settings.TCP_KEEPINTVL));
        set(channel, EpollChannelOption.TCP_USER_TIMEOUT, config.get(Settings.TCP_USER_TIMEOUT));
      }
    } catch (ChannelException e) {
      ConnectionLog.LOG.warn("cannot apply the tcp settings to a socket: {}", Causes.of(e));
    }
  }

  private static void set(Channel channel, ChannelOption<Integer> option, int value) {
    if (value > 0) {
      channel.config().setOption(option, value);
    }
  }

  /**
   * Gives bytes straight to the kernel if nothing is queued before them, which spares a copy and
   * Netty's queue. Says how many were taken; the rest must be written as usual, which also reports
   * any failure.
   */
  static int sendNow(Channel channel, ByteBuf bytes, int from, int to) {
    ChannelOutboundBuffer queue = channel.unsafe().outboundBuffer();
    if (queue != null
        && queue.totalPendingWriteBytes() == 0
        && bytes.hasMemoryAddress()
        && channel.isActive()
        && channel.eventLoop().inEventLoop()
        && channel instanceof AbstractEpollStreamChannel stream
        && stream.fd() instanceof Socket accepted) {
      try {
        return accepted.sendAddress(bytes.memoryAddress(), from, to);
      } catch (IOException e) {
        return 0;
      }
    }
    return 0;
  }

  /** The bytes that have been written to the channel, and that the kernel has yet to take. */
  static long unsent(Channel channel) {
    ChannelOutboundBuffer queue = channel.unsafe().outboundBuffer();
    return queue == null ? 0 : queue.totalPendingWriteBytes();
  }

  /** Who is at the other end of a Unix socket; null for any other. */
  public static @Nullable PeerCredentials peer(Channel channel) {
    try {
      if (channel instanceof EpollDomainSocketChannel unix) {
        return unix.peerCredentials();
      }
      return channel instanceof KQueueDomainSocketChannel unix ? unix.peerCredentials() : null;
    } catch (IOException e) {
      return null;
    }
  }

  /** Whether the system's user of this name is the one at the other end of a Unix socket. */
  public static boolean isPeer(Channel channel, String name) {
    PeerCredentials peer = peer(channel);
    UserPrincipalLookupService users = FileSystems.getDefault().getUserPrincipalLookupService();
    try {
      return peer != null
          && !name.matches("\\d+")
          && users
              .lookupPrincipalByName(name)
              .equals(users.lookupPrincipalByName(Integer.toString(peer.uid())));
    } catch (IOException e) {
      return false;
    }
  }
}
