package io.pgfleet.net;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelPromise;
import io.netty.channel.embedded.EmbeddedChannel;
import io.netty.channel.socket.DuplexChannel;

/** A socket in memory. Like a real one, it delivers its events only when its loop is run. */
public final class MemoryChannel extends EmbeddedChannel implements DuplexChannel {
  public final BufferedSocket socket = new BufferedSocket(this);
  private final ByteBuf incoming = Unpooled.buffer();
  private final ByteBuf written = Unpooled.buffer();
  private boolean outputShutdown;
  private boolean hungUp;

  public MemoryChannel() {
    pipeline().addLast(BufferedSocket.NAME, socket);
    freezeTime();
  }

  /** Has the far end send these bytes. */
  public void receive(byte[] bytes) {
    incoming.writeBytes(bytes);
  }

  /** Has the far end close, behind what it has sent. */
  public void hangUp() {
    hungUp = true;
  }

  /** What the node has written, and the far end has yet to read. */
  public ByteBuf written() {
    return written;
  }

  /** Runs the channel's loop once, and returns whether anything happened. */
  public boolean step() {
    boolean busy = hasPendingTasks();
    super.runPendingTasks();
    if (isActive() && config().isAutoRead() && incoming.isReadable()) {
      pipeline()
          .fireChannelRead(
              Unpooled.copiedBuffer(
                  incoming.readSlice(Math.min(incoming.readableBytes(), 64 << 10))))
          .fireChannelReadComplete();
      return true;
    } else if (isActive() && hungUp && !incoming.isReadable()) {
      pipeline().close();
      return true;
    }
    return busy;
  }

  @Override
  public void runPendingTasks() {}

  @Override
  protected void handleOutboundMessage(Object message) {
    written.writeBytes((ByteBuf) message);
    ((ByteBuf) message).release();
  }

  @Override
  public boolean isOutputShutdown() {
    return outputShutdown;
  }

  @Override
  public ChannelFuture shutdownOutput() {
    return shutdownOutput(newPromise());
  }

  @Override
  public ChannelFuture shutdownOutput(ChannelPromise promise) {
    outputShutdown = true;
    return promise.setSuccess();
  }

  @Override
  public boolean isInputShutdown() {
    return !isActive();
  }

  @Override
  public ChannelFuture shutdownInput() {
    return close();
  }

  @Override
  public ChannelFuture shutdownInput(ChannelPromise promise) {
    return close(promise);
  }

  @Override
  public boolean isShutdown() {
    return !isActive();
  }

  @Override
  public ChannelFuture shutdown() {
    return close();
  }

  @Override
  public ChannelFuture shutdown(ChannelPromise promise) {
    return close(promise);
  }
}
