package io.pgfleet.net;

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
import io.pgfleet.memory.Area;
import io.pgfleet.memory.Charge;
import io.pgfleet.memory.MemoryAccount;
import io.pgfleet.memory.MemoryHolder;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.tls.Handshake;
import io.pgfleet.wire.MessageSink;
import java.net.InetSocketAddress;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One socket, with the bytes that have been read and those that wait for the next flush. */
public final class BufferedSocket extends ChannelInboundHandlerAdapter implements MessageSink {
  static final String NAME = "pgfleet";

  /** A shorter stretch is copied, which is cheaper than another buffer in the write. */
  private static final int MAX_COPIED = 2048;

  /** A buffer up to this size is covered by each connection's fixed charge. */
  private static final int MAX_UNCOUNTED = 2048;

  /** The code that handles the socket's messages at present. */
  public interface Handler {
    void readable();

    default void writable() {}

    /** Called after a read while memory is short. It may close other connections of this loop. */
    default void memoryIsShort() {}

    /** Nothing is queued for the peer any more. */
    default void drained() {}

    /** The stream has ended; what was read before can still be taken. */
    void closed(@Nullable Throwable cause);

    /** Handling a message threw, and the connection must end. */
    void broke(CloseCause why);
  }

  public final Channel channel;
  private @Nullable Handler handler;
  private ByteBuf inbox = Unpooled.EMPTY_BUFFER;
  private @Nullable ByteBuf own;
  private @Nullable ByteBuf run;
  private int runStart;
  private int runEnd;
  private final MemoryHolder unattributed = new MemoryHolder(MemoryAccount.NODE, null);
  private final Charge unread = new Charge(unattributed, Area.DIRECT);
  private final Charge unsent = new Charge(unattributed, Area.DIRECT);
  private boolean draining;
  private boolean written;
  private boolean corked;
  private boolean encrypted;
  private boolean ended;
  private boolean reading = true;
  private @Nullable Throwable failure;
  private @Nullable WindowGuard window;

  BufferedSocket(Channel channel) {
    this.channel = channel;
    SocketLimit.countSocket(1);
    channel.closeFuture().addListener(closed -> SocketLimit.countSocket(-1));
  }

  public void handTo(Handler next) {
    handler = next;
  }

  /** Charges the socket's buffers to a client, or to nobody if the argument is null. */
  public void chargeTo(@Nullable MemoryHolder client) {
    unread.moveTo(client == null ? unattributed : client);
    unsent.moveTo(client == null ? unattributed : client);
  }

  /**
   * Returns the bytes that have been read. The buffer is valid until {@link #tidy}, or until the
   * handler returns.
   */
  public ByteBuf inbox() {
    return inbox;
  }

  @Override
  public void channelRead(ChannelHandlerContext context, Object message) {
    ByteBuf read = (ByteBuf) message;
    if (window != null) {
      window.read(read.readableBytes());
    }
    inbox = ByteToMessageDecoder.MERGE_CUMULATOR.cumulate(context.alloc(), inbox, read);
    deliver();
    if (MemoryAccount.NODE.isOver()) {
      requireNonNull(handler).memoryIsShort();
    }
  }

  @Override
  public void channelReadComplete(ChannelHandlerContext context) {
    if (window != null) {
      window.readOwed();
    }
  }

  /**
   * Keeps the TCP window opening now and then, for a peer that gives up if it stays shut. {@link
   * #tick} must then be called.
   */
  public void guardWindow() {
    window = remote() == null ? null : new WindowGuard(channel);
  }

  public void tick(long now) {
    if (window != null) {
      window.tick(now);
    }
  }

  /** Has the handler take what it can. */
  public void deliver() {
    Handler reader = requireNonNull(handler);
    try {
      reader.readable();
    } catch (RuntimeException | OutOfMemoryError e) {
      reader.broke(Failures.of(e));
    }
    tidy();
  }

  /** Gives back the memory of what has been taken. */
  public void tidy() {
    if (!inbox.isReadable()) {
      inbox.release();
      inbox = Unpooled.EMPTY_BUFFER;
    } else if (inbox.refCnt() == 1) {
      inbox.discardSomeReadBytes();
    }
    unread.set(inbox.capacity() > MAX_UNCOUNTED && channel.isActive() ? inbox.capacity() : 0);
  }

  /** Puts bytes that have been taken back at the start of the inbox. */
  public void unread(byte[] taken) {
    ByteBuf rest = inbox;
    inbox = Unpooled.buffer(taken.length + rest.readableBytes()).writeBytes(taken).writeBytes(rest);
    rest.release();
  }

  /** Gives back the part of the inbox that is empty. */
  public void compact() {
    if (unread.bytes() > 2L * inbox.readableBytes()) {
      ByteBuf roomy = inbox;
      inbox = channel.alloc().ioBuffer(roomy.readableBytes()).writeBytes(roomy);
      roomy.release();
      tidy();
    }
  }

  @Override
  public void channelWritabilityChanged(ChannelHandlerContext context) {
    if (channel.isWritable()) {
      // Never from within a flush, where the handler is already at work.
      context
          .executor()
          .execute(
              () -> {
                if (channel.eventLoop().inEventLoop() && handler != null) {
                  handler.writable();
                }
              });
    }
  }

  @Override
  public void channelInactive(ChannelHandlerContext context) {
    ended = true;
    ByteBuf pooled = inbox;
    inbox = Unpooled.wrappedBuffer(ByteBufUtil.getBytes(pooled));
    pooled.release();
    unread.set(0);
    flush();
    if (handler != null) {
      handler.closed(failure);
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
    if (ended) {
      return;
    }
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
    // A slice keeps all of its source alive, for as long as the peer does not read.
    if (length > MAX_COPIED && length >= source.capacity() / 2) {
      writeOwn();
      write(source.retainedSlice(runStart, length));
    } else if (length > 0) {
      own().writeBytes(source, runStart, length);
    }
    source.release();
  }

  private ByteBuf own() {
    if (own == null) {
      // Nobody is going to flush, and so release, what is written after the end.
      own = ended ? Unpooled.buffer() : channel.alloc().ioBuffer(256);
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

  /** Runs the task with its flushes put off until it has ended, or has closed the socket. */
  public void inOneWrite(Runnable task) {
    corked = true;
    try {
      task.run();
    } finally {
      corked = false;
      flush();
    }
  }

  public void flush() {
    if (run != null && own == null && !encrypted && !corked) {
      runStart += Sockets.sendNow(channel, run, runStart, runEnd);
    }
    endRun();
    writeOwn();
    if (written && !corked) {
      written = false;
      channel.flush();
      countUnsent();
    }
  }

  private void countUnsent() {
    unsent.set(Sockets.unsent(channel));
    if (unsent.bytes() > 0 && !draining) {
      draining = true;
      channel.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(done -> drained());
    }
  }

  /** Netty calls this from within a flush or a close. */
  private void drained() {
    if (!channel.isActive()) {
      unsent.set(0);
    }
    channel
        .eventLoop()
        .execute(
            () -> {
              if (!channel.eventLoop().inEventLoop()) {
                drained();
                return;
              }
              draining = false;
              countUnsent();
              if (handler != null && isDrained() && !ended) {
                handler.drained();
              }
            });
  }

  public boolean isDrained() {
    return unsent.bytes() == 0;
  }

  /** A closed socket takes anything, so that nobody waits for it. */
  public boolean isWritable() {
    return channel.isWritable() || !channel.isActive();
  }

  public boolean isReading() {
    return reading;
  }

  public void setReading(boolean wanted) {
    if (reading != wanted) {
      reading = wanted;
      channel.config().setAutoRead(wanted);
    }
  }

  /** Starts TLS. What has been read and not taken is the start of the handshake. */
  public io.netty.util.concurrent.Future<Channel> encrypt(SslHandler handler) {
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

  /** Returns the TLS handshake, or null without TLS. */
  public @Nullable Handshake handshake() {
    SslHandler handler = channel.pipeline().get(SslHandler.class);
    return handler == null ? null : new Handshake(handler.engine().getSession());
  }

  /** Ends our half of the stream once everything has been written, and goes on reading. */
  public void endOutput() {
    flush();
    channel
        .writeAndFlush(Unpooled.EMPTY_BUFFER)
        .addListener(done -> ((DuplexChannel) channel).shutdownOutput());
  }

  /** Closes once everything has been written, or after a few seconds if the peer does not read. */
  public void close() {
    flush();
    ChannelFuture drained = channel.writeAndFlush(Unpooled.EMPTY_BUFFER);
    drained.addListener(ChannelFutureListener.CLOSE);
    if (!drained.isDone()) {
      channel.eventLoop().schedule(() -> channel.close(), 5, TimeUnit.SECONDS);
    }
  }

  /** Returns the peer's address, or null for a Unix socket. */
  public @Nullable InetSocketAddress remote() {
    return channel.remoteAddress() instanceof InetSocketAddress address ? address : null;
  }

  public @Nullable InetSocketAddress local() {
    return channel.localAddress() instanceof InetSocketAddress address ? address : null;
  }

  /** Whether the stream has ended. What was read before can still be taken. */
  public boolean hasEnded() {
    return ended;
  }
}
