package io.pgfleet.proxy;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.DuplexChannel;
import io.netty.handler.codec.ByteToMessageDecoder;
import io.netty.handler.ssl.SslHandler;
import io.pgfleet.tls.Handshake;
import io.pgfleet.wire.Outbox;
import java.net.InetSocketAddress;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * One socket: what has been read and not yet taken, and what is to be written at the next flush.
 */
final class Duplex extends ChannelInboundHandlerAdapter implements Outbox {
  static final String NAME = "pgfleet";

  /** A shorter stretch is copied, which is cheaper than another buffer in the write. */
  private static final int MOST_COPIED = 2048;

  /** Less than this, read and not yet taken, is ordinary and is not counted. */
  private static final int MOST_UNCOUNTED = 8192;

  /** Whoever speaks on the socket now. */
  interface Party {
    void readable();

    default void writable() {}

    /** The stream has ended; what was read before can still be taken. */
    void closed(@Nullable Throwable cause);

    /** Handling a message threw, and the connection must end. */
    void broke(String reason);
  }

  final Channel channel;
  private @Nullable Party party;
  private ByteBuf inbox = Unpooled.EMPTY_BUFFER;
  private @Nullable ByteBuf own;
  private @Nullable ByteBuf run;
  private int runStart;
  private int runEnd;
  private int counted;
  private boolean written;
  private boolean encrypted;
  private boolean reading = true;
  private @Nullable Throwable failure;

  Duplex(Channel channel) {
    this.channel = channel;
    Capacity.countSocket(1);
    channel.closeFuture().addListener(closed -> Capacity.countSocket(-1));
  }

  void handTo(Party next) {
    party = next;
  }

  /** Valid until {@link #tidy}, or until the party returns. */
  ByteBuf inbox() {
    return inbox;
  }

  @Override
  public void channelRead(ChannelHandlerContext context, Object message) {
    ByteBuf read = (ByteBuf) message;
    inbox = ByteToMessageDecoder.MERGE_CUMULATOR.cumulate(context.alloc(), inbox, read);
    deliver();
  }

  /** Has the party take what it can. */
  void deliver() {
    Party reader = requireNonNull(party);
    try {
      reader.readable();
    } catch (RuntimeException e) {
      reader.broke(Journal.reasonFor(e));
    }
    tidy();
  }

  /** Gives back the memory of what has been taken. */
  void tidy() {
    if (!inbox.isReadable()) {
      inbox.release();
      inbox = Unpooled.EMPTY_BUFFER;
    } else if (inbox.refCnt() == 1) {
      inbox.discardSomeReadBytes();
    }
    count();
  }

  private void count() {
    int unread =
        inbox.readableBytes() > MOST_UNCOUNTED && channel.isActive() ? inbox.readableBytes() : 0;
    if (unread != counted) {
      Capacity.countUnread(unread - counted);
      counted = unread;
    }
  }

  /** Whether it keeps much that it has not taken, while the node has no room for that. */
  boolean isHoarding() {
    return inbox.readableBytes() > MOST_UNCOUNTED && Capacity.isOutOfMemory();
  }

  @Override
  public void channelWritabilityChanged(ChannelHandlerContext context) {
    if (channel.isWritable()) {
      // Never from within a flush, where the party is already at work.
      context
          .executor()
          .execute(
              () -> {
                if (channel.eventLoop().inEventLoop() && party != null) {
                  party.writable();
                }
              });
    }
  }

  @Override
  public void channelInactive(ChannelHandlerContext context) {
    ByteBuf pooled = inbox;
    inbox = Unpooled.wrappedBuffer(ByteBufUtil.getBytes(pooled));
    pooled.release();
    count();
    flush();
    if (party != null) {
      party.closed(failure);
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    failure = failure == null ? cause : failure;
    channel.close();
  }

  @Override
  public ByteBuf buffer() {
    endRun();
    return own();
  }

  @Override
  @SuppressWarnings("ReferenceEquality") // Buffers are equal by content, and this is the same one.
  public void forward(ByteBuf source, int index, int length) {
    if (source != run || index != runEnd) {
      endRun();
      run = source.retain();
      runStart = index;
    }
    runEnd = index + length;
  }

  private void endRun() {
    ByteBuf source = run;
    if (source == null) {
      return;
    }
    run = null;
    int length = runEnd - runStart;
    if (length > MOST_COPIED) {
      writeOwn();
      write(source.retainedSlice(runStart, length));
    } else if (length > 0) {
      own().writeBytes(source, runStart, length);
    }
    source.release();
  }

  private ByteBuf own() {
    if (own == null) {
      own = channel.alloc().ioBuffer(256);
    }
    return own;
  }

  private void writeOwn() {
    ByteBuf full = own;
    own = null;
    if (full != null) {
      write(full);
    }
  }

  private void write(ByteBuf bytes) {
    if (channel.isActive() && bytes.isReadable()) {
      written = true;
      channel.write(bytes, channel.voidPromise());
    } else {
      bytes.release();
    }
  }

  void flush() {
    if (run != null && own == null && !encrypted) {
      runStart += Sockets.sendNow(channel, run, runStart, runEnd);
    }
    endRun();
    writeOwn();
    if (written) {
      written = false;
      channel.flush();
    }
  }

  /** A closed socket takes anything, so that nobody waits for it. */
  boolean isWritable() {
    return channel.isWritable() || !channel.isActive();
  }

  void read(boolean wanted) {
    if (reading != wanted) {
      reading = wanted;
      channel.config().setAutoRead(wanted);
    }
  }

  /** Starts TLS. What has been read and not taken is the start of the handshake. */
  io.netty.util.concurrent.Future<Channel> encrypt(SslHandler handler) {
    flush();
    encrypted = true;
    ByteBuf hello = inbox;
    inbox = Unpooled.EMPTY_BUFFER;
    channel.pipeline().addBefore(NAME, "ssl", handler);
    if (hello.isReadable()) {
      channel.pipeline().fireChannelRead(hello);
    } else {
      hello.release();
    }
    return handler.handshakeFuture();
  }

  /** Null without TLS. */
  @Nullable Handshake handshake() {
    SslHandler handler = channel.pipeline().get(SslHandler.class);
    return handler == null ? null : new Handshake(handler.engine().getSession());
  }

  /** Ends our half of the stream once everything has been written, and goes on reading. */
  void endOutput() {
    flush();
    channel
        .writeAndFlush(Unpooled.EMPTY_BUFFER)
        .addListener(done -> ((DuplexChannel) channel).shutdownOutput());
  }

  /** Closes once everything has been written, or after a few seconds if the peer does not read. */
  void close() {
    flush();
    ChannelFuture drained = channel.writeAndFlush(Unpooled.EMPTY_BUFFER);
    drained.addListener(ChannelFutureListener.CLOSE);
    if (!drained.isDone()) {
      channel.eventLoop().schedule(() -> channel.close(), 5, TimeUnit.SECONDS);
    }
  }

  /** Null for a Unix socket. */
  @Nullable InetSocketAddress remote() {
    return channel.remoteAddress() instanceof InetSocketAddress address ? address : null;
  }

  @Nullable InetSocketAddress local() {
    return channel.localAddress() instanceof InetSocketAddress address ? address : null;
  }
}
