package io.pgfleet.net;

import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import java.util.function.Consumer;

/** Takes a channel from its event loop to another. */
public final class ChannelMove {
  private ChannelMove() {}

  /** Calls {@code arrived} on the other loop, with whether the channel is still open. */
  public static void start(Channel channel, EventLoop to, Consumer<Boolean> arrived) {
    // A task of its own, since the read that freed the connection is still on the stack.
    channel
        .eventLoop()
        .execute(() -> channel.deregister().addListener(left -> register(channel, to, arrived)));
  }

  private static void register(Channel channel, EventLoop to, Consumer<Boolean> arrived) {
    to.register(channel)
        .addListener(
            joined -> to.execute(() -> arrived.accept(joined.isSuccess() && channel.isActive())));
  }
}
