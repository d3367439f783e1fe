package io.pgfleet.endpoint;

import io.netty.channel.ChannelHandler;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.internal.VertxInternal;
import io.vertx.core.internal.VertxWrapper;
import io.vertx.core.internal.net.NetSocketInternal;
import io.vertx.core.net.NetClient;
import io.vertx.core.net.NetClientOptions;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.function.Supplier;

/** Reaches the sockets of Vert.x's PostgreSQL client, which hands out none before its login. */
final class HealthSockets {
  private HealthSockets() {}

  /**
   * Returns a view of Vert.x that adds a handler to each connection that it opens. TLS that starts
   * later goes in front of the handler, which therefore reads plain text.
   */
  static Vertx withHandler(Vertx vertx, Supplier<ChannelHandler> handlers) {
    return new VertxWrapper((VertxInternal) vertx) {
      @Override
      public NetClient createNetClient(NetClientOptions options) {
        return adding(super.createNetClient(options), handlers);
      }
    };
  }

  private static NetClient adding(NetClient client, Supplier<ChannelHandler> handlers) {
    InvocationHandler calls =
        (proxy, method, arguments) -> {
          Object result = method.invoke(client, arguments);
          return method.getName().equals("connect")
              ? ((Future<?>) result)
                  .andThen(
                      opened -> {
                        if (opened.result() instanceof NetSocketInternal socket) {
                          socket.channelHandlerContext().pipeline().addFirst(handlers.get());
                        }
                      })
              : result;
        };
    return (NetClient)
        Proxy.newProxyInstance(
            NetClient.class.getClassLoader(), new Class<?>[] {NetClient.class}, calls);
  }
}
